"""What it costs to leave memtrack on: inference after start-up, and --sample beside jemalloc's own profiler."""

from __future__ import annotations

import ctypes.util
import sys
import time
from contextlib import ExitStack
from statistics import median

from attach import TORCH, started
from measure import RESNET, Bench, print_table, timed

SAMPLE = "--sample=512K"
TURNS_PER_RUN = 5


def steady_inference(bench: Bench) -> None:
    """Three processes take turns, since the machine's speed drifts by more than the difference that is sought."""
    run = [str(bench.build / "memtrackd"), "run", "--quiet", "--force", "-o"]
    commands = {
        "bare": TORCH,
        "memtrack": [*run, str(bench.scratch / "whole.db"), "--", *TORCH],
        f"memtrack {SAMPLE}": [*run, str(bench.scratch / "sampled.db"), SAMPLE, "--", *TORCH],
    }
    samples: dict[str, list[float]] = {name: [] for name in commands}
    with ExitStack() as stack:
        targets = {name: stack.enter_context(started(command)) for name, command in commands.items()}
        if len({target.ask("infer") for target in targets.values()}) != 1:
            sys.exit("ResNet gave another result under memtrack")
        for _ in range(bench.runs * TURNS_PER_RUN):
            for name, target in targets.items():
                start = time.perf_counter()
                target.ask("infer")
                samples[name].append(time.perf_counter() - start)
    print_table(["Ten ResNet inferences", "Median", "Times bare, turn by turn"], [
        [name, f"{median(times):.3f} s", f"{median(own / bare for own, bare in zip(times, samples['bare'])):.3f}x"]
        for name, times in samples.items()])


def compare_sampling(bench: Bench, name: str, command: list[str]) -> list[str]:
    jemalloc = ["env", f"LD_PRELOAD={ctypes.util.find_library('jemalloc')}"]
    profile = bench.scratch / "jemalloc"
    settings = f"MALLOC_CONF=prof:true,lg_prof_sample:19,prof_final:true,prof_prefix:{profile}"
    expected = timed(command)[1]
    samples: list[list[float]] = [[], [], [], []]
    for _ in range(bench.runs):
        commands = (command, bench.traced(command, SAMPLE), [*jemalloc, *command], [*jemalloc, settings, *command])
        for times, full_command in zip(samples, commands):
            seconds, output = timed(full_command)
            if output != expected:
                sys.exit(f"{' '.join(full_command)} printed something else:\n{output}")
            times.append(seconds)
    if not any(bench.scratch.glob("jemalloc.*.heap")):
        sys.exit("this jemalloc was built without its profiler; use Debian's libjemalloc2")
    bare, sampled, plain, profiled = (median(times) for times in samples)
    return [name, f"{bare:.2f} s", f"{sampled / bare:.2f}x", f"{profiled / bare:.2f}x", f"{profiled / plain:.2f}x"]


def sampling(bench: Bench) -> None:
    print_table(
        ["Workload", "Bare", SAMPLE, "jemalloc's profiler", "The same, over plain jemalloc"],
        [compare_sampling(bench, name, command) for name, command in bench.workloads().items()
         if name == RESNET or name.startswith("churn")])


PARTS = {"steady inference": steady_inference, "sampling": sampling}
