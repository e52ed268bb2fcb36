"""A parser appends to its buffer and moves an offset on, but never cuts off what it has read.

Right answer: one block of about 80 MiB keeps growing, through realloc, at the marked line.
The cause is that of https://github.com/msgpack/msgpack-python/issues/283
"""

import time

PACKET = b"x" * 99_999 + b"\n"


class Parser:
    def __init__(self):
        self.buffer = bytearray()
        self.offset = 0

    def feed(self, data):
        self.buffer += data  # /* @allocates */
        end = self.buffer.index(b"\n", self.offset)
        message = self.buffer[self.offset:end]
        self.offset = end + 1
        return message


parser = Parser()
for packet in range(800):
    parser.feed(PACKET)
    time.sleep(0.0012)
