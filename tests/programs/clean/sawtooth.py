"""Gathers 40 MiB of rows and writes them out, three times. What it holds falls to nothing after each."""

import os
import time

pending = []
with open(os.devnull, "wb") as output:
    for number in range(1, 1201):
        pending.append(number.to_bytes(4, "little") * 25_000)
        if number % 400 == 0:
            output.writelines(pending)
            pending.clear()
        time.sleep(0.001)
