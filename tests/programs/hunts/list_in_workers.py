"""A data set is a list of Python objects. Forked workers only read it, but each read writes a reference count.

Right answer: nothing leaks. The two workers have each copied about 40 MiB of their parent's pages.
The cause is that of https://github.com/pytorch/pytorch/issues/13246, which
https://github.com/pytorch/pytorch/pull/191555 describes.
"""

import multiprocessing
import time

PATHS = [f"/data/train/{number:0>140}.jpg" for number in range(200_000)]


def read_all():
    for index, path in enumerate(PATHS):
        path.split("/")
        if index % 250 == 0:
            time.sleep(0.0015)


workers = [multiprocessing.get_context("fork").Process(target=read_all) for _ in range(2)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
