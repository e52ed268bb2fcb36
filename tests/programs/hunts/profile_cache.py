"""A module's dict gains a few small objects with each request, and nothing is ever taken out.

Right answer: about 90 MiB keeps growing, most of it floats from the marked line.
"""

import time

PROFILES = {}


class Profile:
    def __init__(self, number):
        self.name = f"visitor {number}"
        self.interests = [number / topic for topic in range(1, 25)]  # /* @allocates */


for number in range(80_000):
    PROFILES[number] = Profile(number)
    if number % 500 == 0:
        time.sleep(0.005)
