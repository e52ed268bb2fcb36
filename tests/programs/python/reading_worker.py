"""A forked worker reads an eighth of 64 MB of names at each line of its input, and says "done" before each.

The names are a list of objects, or with "packed" one bytes object.
"""

import os
import select
import sys

COUNT, SIZE, STEPS = 160_000, 400, 8

if "packed" in sys.argv:
    packed = b"n" * (COUNT * SIZE)
    names = None
else:
    names = [b"%0*d" % (SIZE, number) for number in range(COUNT)]  # /* @names */
if worker := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
for step in range(STEPS + 1):
    print("done", flush=True)
    while not select.select([0], [], [], 0.01)[0]:
        bytearray(1000)
    if not os.read(0, 1):
        break
    for index in range(step * COUNT // STEPS, (step + 1) * COUNT // STEPS):
        name = names[index] if names else packed[index * SIZE:(index + 1) * SIZE]
os._exit(0)
