"""What Python's frames cost on ResNet, and memtrack beside memray on conda-forge's PyTorch."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from statistics import median

from measure import WORKLOADS, Bench, print_table, timed

SCRIPT = [str(WORKLOADS / "resnet18.py"), "10"]


def medians(bench: Bench, commands: dict[str, list[str]]) -> dict[str, float]:
    expected = timed(commands["bare"])[1]
    samples: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(bench.runs):
        for name, command in commands.items():
            bench.recording.unlink(missing_ok=True)
            seconds, output = timed(command)
            if expected not in output:
                sys.exit(f"the workload printed something else under {name}:\n{output}")
            samples[name].append(seconds)
    return {name: median(times) for name, times in samples.items()}


def compare(bench: Bench, title: str, python: str, peers: dict[str, list[str]]) -> dict[str, float]:
    bare = [python, *SCRIPT]
    times = medians(bench, {
        "bare": bare,
        "memtrack --no-python": bench.traced(bare, "--no-python"),
        "memtrack": bench.traced(bare),
        "memtrack --python-objects": bench.traced(bare, "--python-objects"),
        **peers,
    })
    print_table([title, "Median", "Times bare"],
                [[name, f"{seconds:.2f} s", f"{seconds / times['bare']:.2f}x"] for name, seconds in times.items()])
    print(f"Python's frames add {times['memtrack'] / times['memtrack --no-python'] - 1:.1%}.")
    return times


def run(bench: Bench) -> None:
    compare(bench, "resnet18.py 10, Debian", sys.executable, {})
    python = Path(os.environ.get("MEMTRACK_CONDA", bench.build / "conda")) / "ml/bin/python"
    if not python.exists():
        print(f"\nmemray is left out: scripts/check-conda {bench.build} installs it, with conda-forge's PyTorch.")
        return
    memray = [str(python), "-m", "memray", "run", "--native", "-q", "-f", "-o", str(bench.scratch / "memray"), *SCRIPT]
    times = compare(bench, "resnet18.py 10, conda-forge", str(python), {"memray --native": memray})
    share = (times["memtrack"] - times["bare"]) / (times["memray --native"] - times["bare"])
    print(f"memtrack adds {share:.2f} of the time that memray adds.")
