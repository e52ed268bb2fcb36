"""A method's cache has `self` in its keys, so it keeps every instance. A larger temporary follows each epoch.

Right answer: 76 MiB keeps growing at the marked line.
"""

import functools
import time

import numpy as np


class Image:
    def __init__(self):
        self.pixels = np.full((160, 160), 0.5)  # /* @allocates */

    @functools.lru_cache(maxsize=None)
    def brightness(self):
        return self.pixels.mean()


def main():
    for epoch in range(5):
        for index in range(78):
            Image().brightness()
            time.sleep(0.002)
        np.full(8_000_000, 0.5).max()


main()
