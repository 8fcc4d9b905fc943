"""Predictions of `whyslow whatif` against the changed program, and the cost of a replay.

Needs root, `scripts/build all` and `scripts/install-packages bench`.

Usage: bench/whatif.py [accuracy] [speed]

A measured change is the median ratio of runs with and without it, made in turn. Coz runs one experiment over the whole
program for each change to a function that computes on one line; it cannot shorten a wait or a syscall.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Optional

from workloads import ROOT, WHYSLOW, shell

PAIRS = 3
PROGRAMS = ROOT / "tests/live/programs"
CHANGES = {
    "fsync": "sync_records=75", "writes": "write_fields=90", "localtime": "stamp_lines=100",
    "sscanf": "scan_numbers=100", "faults": "map_buffers=75", "fork": "run_hooks=50", "sleep": "await_reply=100",
    "queue": "compile_patterns=50 compile_patterns=100 render=100",
    "mutex": "await_reply=50 await_reply=100 render=100", "flock": "compile=50 compile=100 prepare=100",
    "barrier": "render=50 prepare=100 combine=100", "pool": "combine=100 render=50",
}
TOOLS = {
    "pigz": "pigz -p 2 -c input",
    "xz": "xz -T2 -0 -c input",
    "make": "make -s -B -j2 " + " ".join(f"{number}.o" for number in range(24)),
}
TOOL_INPUTS = ('head -c 12M "$(gcc -print-prog-name=cc1)" >input; echo "CC = /usr/bin/gcc -O2" >Makefile; '
               "for i in $(seq 0 23); do "
               "printf '#include <stdio.h>\\nvoid f(int n) { while (n--) printf(\"%%d\", n * %d); }\\n' $i >$i.c; done")

Row = tuple[float, float, float, float]


def printed(command: str) -> Any:
    return json.loads(shell(command))


def seconds(command: str) -> float:
    began = time.perf_counter()
    subprocess.run(command.split(), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def median_ratio(changed: Callable[[], float], unchanged: Callable[[], float]) -> float:
    return statistics.median(changed() / unchanged() for _ in range(PAIRS))


def record(command: str) -> None:
    shell(f"{WHYSLOW} record -o trace -- {command} >/dev/null 2>&1")


def show(name: str, estimate: Any, truth: float, coz: Optional[float] = None) -> Row:
    best, low, high = (estimate[key] / estimate["replayed_ns"] for key in ("predicted_ns", "low_ns", "high_ns"))
    print(f"| {name} | {truth:.2f} | {best:.2f} | {low:.2f} to {high:.2f} | {'' if coz is None else f'{coz:.2f}'} |",
          flush=True)
    return truth, best, low, high


def coz_ratio(scene: str, function: str, percent: str) -> Optional[float]:
    lines = (PROGRAMS / "fixable.c").read_text().splitlines()
    if f"WORKER({function})" not in lines:
        return None
    durations = []
    for speedup in percent, "0":
        Path("profile.coz").write_text("")
        shell(f"coz run --end-to-end --fixed-line fixable.c:{lines.index(f'WORKER({function})') + 1} "
              f"--fixed-speedup {speedup} --- ./fixable {scene} none 0 >/dev/null 2>&1")
        durations.append(int(re.findall(r"duration=(\d+)", Path("profile.coz").read_text())[0]))
    return durations[0] / durations[1]


def predict_scene(scene: str) -> list[Row]:
    def elapsed(function: str = "none", percent: str = "0") -> float:
        return float(printed(f"./fixable {scene} {function} {percent}")["elapsed_ns"])

    record(f"./fixable {scene} none 0")
    return [show(f"{scene}: `{change}`", printed(f"{WHYSLOW} whatif --json trace --speedup {change}"),
                 median_ratio(lambda: elapsed(*change.split("=")), elapsed), coz_ratio(scene, *change.split("=")))
            for change in CHANGES[scene].split()]


def predict_service() -> list[Row]:
    def tail(percent: int) -> float:
        return float(printed(f"./queueing {percent}")["p99_ns"])

    record("./queueing 0")
    return [show(f"service, 99th percentile: `compact={percent}`",
                 printed(f"{WHYSLOW} whatif --json trace --speedup compact={percent}")["executions"]["p99"],
                 median_ratio(lambda: tail(percent), lambda: tail(0)))
            for percent in (50, 80)]


def predict_tool(name: str) -> Row:
    one, two = (f"taskset -c {cpus} {TOOLS[name]}" for cpus in ("0", "0,1"))
    record(one)
    return show(f"{name}: `--cpus 2`", printed(f"{WHYSLOW} whatif --json trace --cpus 2"),
                median_ratio(lambda: seconds(two), lambda: seconds(one)))


def accuracy() -> None:
    for program in "fixable", "queueing":
        # Coz cannot read the newer forms of DWARF.
        shell("gcc -O2 -gdwarf-4 -gno-variable-location-views -D_GNU_SOURCE -pthread "
              f"{PROGRAMS / program}.c -o {program}")
    shell(TOOL_INPUTS)
    print("| Change | Measured | Predicted | Bounds | Coz |\n|---|---|---|---|---|")
    rows = [row for scene in CHANGES for row in predict_scene(scene)]
    rows += predict_service() + [predict_tool(name) for name in TOOLS]
    print(f"Of {len(rows)}, {sum(abs(best - truth) <= 0.1 for truth, best, _, _ in rows)} are within 10 points, "
          f"and the bounds hold {sum(low <= truth <= high for truth, _, low, high in rows)}.")


def speed() -> None:
    for events in 300_000, 3_000_000:
        shell(f"{ROOT}/build/tests/simulate_schedule 1000 {events} 5000 >trace")
        runs = [[float(word) for word in shell(f"{ROOT}/build/tests/time_replay trace").split()] for _ in range(PAIRS)]
        first, further = (events / statistics.median(run[column] for run in runs) / 1e6 for column in (1, 2))
        print(f"{events:,} simulated events: {first:.1f} million a second for the first replay, "
              f"{further:.1f} million for each further one")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for part in sys.argv[1:] or ["accuracy", "speed"]:
        {"accuracy": accuracy, "speed": speed}[part]()
