"""Every failure raises the same exception object. Its traceback gets longer, and keeps each frame with its locals.

Right answer: 76 MiB keeps growing at the marked line. That holds with the argument "idle", after which the service has
nothing to do, and with "import", after which it imports PyTorch to save its results.
"""

import sys
import time

OVERLOADED = ConnectionError("try again later")


def upload():
    body = bytearray(160_000)  # /* @allocates */
    if body:
        raise OVERLOADED


for attempt in range(500):
    try:
        upload()
    except ConnectionError:
        time.sleep(0.002)

if "idle" in sys.argv:
    time.sleep(2)
if "import" in sys.argv:
    import torch
    torch.tensor([attempt]).tolist()
