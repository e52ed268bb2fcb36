"""Exits while daemon threads are allocating in native code, so the interpreter frees the frames that they stand in."""

import ctypes
import sys
import threading
import time

plugin = ctypes.CDLL(sys.argv[1])
for _ in range(4):
    threading.Thread(target=plugin.plugin_run, daemon=True).start()
time.sleep(0.05)
print("done")
