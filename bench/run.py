"""Measure memtrack beside its peers. Run it with `make bench` on a quiet machine."""

from __future__ import annotations

import argparse
import importlib.util
import shutil
import sys
import tempfile
from pathlib import Path

import attach
import bounded
import checks
import footprint
import idle
import leave_on
import overhead
import peers
import python_objects
import replay
import scan
import snapshots
import viewer
from measure import RESNET, Bench

PARTS = {"python and memray": peers.run, "scan": scan.run, "check": checks.run, "replay": replay.run,
         **attach.PARTS, **leave_on.PARTS, **bounded.PARTS, "idle processes": idle.run, "viewer": viewer.run,
         "objects": python_objects.run, "snapshots": snapshots.run}


def require_tools() -> None:
    missing = [tool for tool in ("heaptrack", "sqlite3", "time", "valgrind") if not shutil.which(tool)]
    if not importlib.util.find_spec("torch"):
        missing.append("python3-torch")
    if missing:
        sys.exit(f"the benchmark needs more programs. On Debian: apt-get install {' '.join(missing)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--runs", type=int, default=7, help="runs of each command (default: 7)")
    parser.add_argument("--only", default="", help="measure only what has this text in its name")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    require_tools()

    with tempfile.TemporaryDirectory(prefix="memtrack-bench.") as scratch:
        bench = Bench(options.build.resolve(), Path(scratch), options.runs)
        workloads = {name: command for name, command in bench.workloads().items() if options.only in name}
        parts = [part for name, part in PARTS.items() if options.only in name]
        if not workloads and not parts:
            names = ", ".join([*bench.workloads(), *PARTS])
            parser.error(f"nothing is named like '{options.only}'; there are: {names}")
        print(f"Medians of {options.runs} interleaved runs.")
        if workloads:
            overhead.run(bench, workloads)
        if RESNET in workloads:
            footprint.run(bench, RESNET, workloads[RESNET])
        for part in parts:
            part(bench)


if __name__ == "__main__":
    main()
