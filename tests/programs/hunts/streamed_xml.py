"""Streams a large XML export with iterparse, which goes on building the whole tree unless each element is cleared.

Right answer: about 80 MiB of elements keeps growing, from the line of the loop.
The cause is that of https://github.com/dogsheep/healthkit-to-sqlite/issues/7
"""

import time
from xml.etree import ElementTree


class Download:
    def __init__(self):
        rows = b'<sample kind="steps" unit="count" day="2020-01-01" value="42"/>' * 250
        self.chunks = iter([b"<export>", *[rows] * 650, b"</export>"])

    def read(self, size):
        time.sleep(0.001)
        return next(self.chunks, b"")


steps = 0
for event, element in ElementTree.iterparse(Download()):  # /* @allocates */
    steps += int(element.get("value", 0))
