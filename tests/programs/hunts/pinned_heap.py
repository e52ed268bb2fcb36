"""Each batch of buffers is freed, but a small result from between every two stays, so glibc cannot shrink its heap.

Right answer: nothing leaks. About 90 MiB is free and kept by glibc, and the marked line's blocks pin it.
Memory that glibc keeps in this way is the subject of https://github.com/pytorch/pytorch/issues/41486
"""

import time

digests = []


def index_files(count):
    contents = []
    for number in range(count):
        contents.append(number.to_bytes(4, "little") * 25_000)
        digests.append(contents[-1][:600])  # /* @allocates */


index_files(1000)
for query in range(600):
    sum(digest.count(query % 256) for digest in digests[:50])
    bytearray(2000)
    time.sleep(0.002)
