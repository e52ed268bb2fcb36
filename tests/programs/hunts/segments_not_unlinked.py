"""Each frame is put in a segment of shared memory, which is closed but not unlinked. RSS is level, and /dev/shm fills.

Right answer: 48 MiB of shared memory from the marked line, which is no longer mapped. It is removed only at the end.
"""

import time
from multiprocessing.shared_memory import SharedMemory

FRAME = b"\x80" * (256 << 10)
published = []


def publish():
    segment = SharedMemory(create=True, size=len(FRAME))  # /* @allocates */
    published.append(segment)
    segment.buf[:] = FRAME
    segment.close()


try:
    for frame in range(192):
        publish()
        time.sleep(0.007)
finally:
    for segment in published:
        segment.unlink()
