"""The module from which every_holder.py imports some of its holders."""

import functools

SESSIONS = []


class Features:
    @functools.lru_cache(maxsize=None)
    def scale(self, number):
        return [bytes(1000) for _ in range(300)]

    @staticmethod
    @functools.cache
    def defaults():
        return bytes(300_000)


@functools.lru_cache(maxsize=1000)
def bounded(number):
    return bytes(1000)
