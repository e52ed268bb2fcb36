"""Four lines leak arrays at once: into a dict, into an attribute, into a method's cache, and into uncollected cycles.

Right answer: four findings, in the order of the marked lines, of 38, 29, 19 and 10 MiB.
"""

import functools
import gc
import time

import numpy as np

EMBEDDINGS = {}


class Tracker:
    def __init__(self):
        self.frames = []


class Tokenizer:
    @functools.cache
    def size(self):
        return len(self.vocabulary)


class Span:
    def __init__(self):
        self.root = self


gc.disable()
tracker = Tracker()
for step in range(500):
    EMBEDDINGS[step] = np.full(10_000, 0.5)  # /* @allocates */
    tracker.frames.append(np.full(7_500, 0.5))  # /* @second */
    tokenizer = Tokenizer()
    tokenizer.vocabulary = np.full(5_000, 0.5)  # /* @third */
    tokenizer.size()
    span = Span()
    span.timings = np.full(2_500, 0.5)  # /* @fourth */
    time.sleep(0.002)
