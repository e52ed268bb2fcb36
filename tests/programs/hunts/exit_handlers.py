"""Each document registers its own close() with atexit, which keeps it, with its pages, until the process ends.

Right answer: 76 MiB keeps growing at the marked line.
The cause is that of https://github.com/datalab-to/marker/issues/419
"""

import atexit
import time
import zlib

FILE = zlib.compress(b"A line of text. " * 12_500)


class Document:
    def __init__(self, contents):
        self.pages = zlib.decompress(contents)  # /* @allocates */
        atexit.register(self.close)

    def close(self):
        self.pages = None


for request in range(400):
    Document(FILE).pages.count(b".")
    time.sleep(0.002)
