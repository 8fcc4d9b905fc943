"""How the analyses scale, on simulated traces. Each figure includes loading the trace.

Usage: bench/analyses.py [--runs N] [COMMAND...]
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from workloads import ROOT, WHYSLOW

COMMANDS = ["info", "bottlenecks", "path", "latency", "hot", "export --format folded", "report"]
SIMULATOR = ROOT / "build/tests/simulate_schedule"
EVENTS = 10_000_000
# Threads, events and distinct stacks. Each of the last three has ten times more of one thing than the first.
SHAPES = {
    "base": (1000, EVENTS // 10, 5000),
    "events": (1000, EVENTS, 5000),
    "threads": (10_000, EVENTS // 10, 5000),
    "stacks": (1000, EVENTS // 10, 50_000),
}


def cost(command: str, trace: str) -> tuple[float, int]:
    """Seconds, and the peak of memory in bytes."""
    began = time.perf_counter()
    process = subprocess.Popen([WHYSLOW, *command.split(), trace], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return time.perf_counter() - began, usage.ru_maxrss * 1024


def measure(command: str, runs: int) -> None:
    rounds = [{shape: cost(command, shape) for shape in SHAPES} for _ in range(runs)]
    seconds = statistics.median(costs["events"][0] for costs in rounds)
    line = f"{command:24}{EVENTS / seconds / 1e6:5.1f} M events/s {rounds[0]['events'][1] / EVENTS:5.1f} B/event"
    for shape in list(SHAPES)[1:]:
        time_ratio = statistics.median(costs[shape][0] / costs["base"][0] for costs in rounds)
        line += f" | 10x {shape}: {time_ratio:4.1f}x time {rounds[0][shape][1] / rounds[0]['base'][1]:3.1f}x memory"
    print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("commands", nargs="*")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for shape, sizes in SHAPES.items():
            with Path(shape).open("wb") as trace:
                subprocess.run([str(SIMULATOR), *map(str, sizes)], stdout=trace, check=True)
        for command in arguments.commands or COMMANDS:
            measure(command, arguments.runs)


if __name__ == "__main__":
    main()
