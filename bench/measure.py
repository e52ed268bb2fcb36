"""What the benchmarks share: the workloads, running a command, and printing a table."""

from __future__ import annotations

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parent / "workloads"
TIMEOUT_S = 600
MEGABYTE = 1e6
RESNET = "resnet18.py 10"


@dataclass(frozen=True)
class Bench:
    build: Path
    scratch: Path
    runs: int

    @property
    def recording(self) -> Path:
        return self.scratch / "run.db"

    def workloads(self) -> dict[str, list[str]]:
        churn = str(self.build / "bench" / "churn")
        return {
            "churn 1 3000000 32": [churn, "1", "3000000", "32"],
            "churn 2 1500000 32": [churn, "2", "1500000", "32"],
            "sqlite3 with rows.sql": ["sqlite3", ":memory:", f".read '{WORKLOADS / 'rows.sql'}'"],
            RESNET: [sys.executable, str(WORKLOADS / "resnet18.py"), "10"],
        }

    def traced(self, command: list[str], *flags: str) -> list[str]:
        self.recording.unlink(missing_ok=True)
        return [str(self.build / "memtrackd"), "run", "-o", str(self.recording), *flags, "--", *command]

    def memtrack(self, *arguments: str) -> list[str]:
        return [str(self.build / "memtrack"), *arguments]


def timed(command: list[str]) -> tuple[float, str]:
    """Returns the seconds that the command took, and its output. A command that fails ends the benchmark."""
    start = time.perf_counter()
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT_S)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} exited with {result.returncode}:\n{result.stderr}")
    return seconds, result.stdout


def print_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(len(row[column]) for row in [header, *rows]) for column in range(len(header))]
    print()
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |", flush=True)
