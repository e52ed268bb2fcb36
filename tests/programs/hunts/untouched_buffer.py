"""A ring of frames is allocated once, with np.zeros. The kernel supplies each page when it is first written.

Right answer: nothing leaks. The block from the marked line is filling, by about 95 MiB so far, and stops at 381 MiB.
"""

import time

import numpy as np


class Ring:
    def __init__(self, length):
        self.frames = np.zeros((length, 100, 100), np.float32)  # /* @allocates */
        self.count = 0

    def push(self, frame):
        self.frames[self.count % len(self.frames)] = frame
        self.count += 1


ring = Ring(10_000)
for step in range(2500):
    ring.push(np.full((100, 100), step, np.float32))
    if step % 5 == 0:
        time.sleep(0.0025)
