"""Each connection gets a logger with a name of its own. The logging module keeps every logger for good.

Right answer: about 27 MiB of loggers keeps growing at the marked line, and then 14 MiB of their caches at the next.
The cause is that of https://github.com/DIRACGrid/DIRAC/issues/5280
"""

import logging
import time


def serve(peer):
    log = logging.getLogger(f"server.peer-{peer}")  # /* @allocates */
    log.debug("connected")


for peer in range(70_000):
    serve(peer)
    if peer % 200 == 0:
        time.sleep(0.002)
