"""Goes through the phases that its arguments name, and leaves a mark of that name at the end of each."""

import ctypes
import importlib.util
import os
import select
import sys
import time
from pathlib import Path

STEPS = 250
BLOCK = 200_000
KEPT = []


def pause():
    time.sleep(0.002)


def leak():
    for _ in range(STEPS):
        request = bytes(3000)
        KEPT.append(bytearray(BLOCK))  # /* @leak */
        pause()
    return request


def leak_until_told():
    print("leaking", flush=True)
    while not select.select([sys.stdin], [], [], 0.002)[0]:
        KEPT.append(bytearray(BLOCK // 10))  # /* @endless */


def leak_in_workers():
    for _ in range(3):
        if not os.fork():
            leak()
            sys.exit()
    for _ in range(3):
        os.wait()


def trickle():
    for _ in range(STEPS):
        KEPT.append(bytearray(1000))
        pause()


def work():
    for _ in range(2 * STEPS):
        scratch = bytearray(BLOCK)
        pause()
    return scratch


def drop():
    KEPT.clear()


def idle():
    time.sleep(0.5)


def load_modules():
    importlib.import_module("asyncio")
    importlib.import_module("numpy")


def load_plugins():
    """Each copy of the plugin is imported by the same line."""
    path = Path("site-packages/plugin.py").resolve()
    path.parent.mkdir()
    path.write_text(f"TABLE = bytearray({BLOCK})")
    for number in range(STEPS):
        spec = importlib.util.spec_from_file_location(f"plugin{number}", path)
        KEPT.append(importlib.util.module_from_spec(spec))
        spec.loader.exec_module(KEPT[-1])  # /* @plugins */
        pause()


def compile_rules():
    """Each block has a line of its own."""
    for number in range(STEPS):
        KEPT.append({})
        exec(compile(f"table = bytearray({BLOCK})", f"/rules/{number}.py", "exec"), KEPT[-1])
        pause()


for phase in sys.argv[1:]:
    globals()[phase]()
    getattr(ctypes.CDLL(None), "memtrack_mark", len)(phase.encode())
