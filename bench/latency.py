#!/usr/bin/python3
"""Accuracy, speed and cost of inferred calls. Needs root, `scripts/build all` and `scripts/install-packages bench`.

Usage: bench/latency.py accuracy|curve|delays|scale|syscalls
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "bench/latency_programs"
TEST_SOURCES = ROOT / "tests/live/programs"
WHYSLOW = Path(os.environ.get("WHYSLOW", ROOT / "build/whyslow")).resolve()
COMPILE = ["gcc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{TEST_SOURCES}"]

INSTRUMENTED: dict[str, tuple[list[object], list[str]]] = {
    "enough": ([Path("/usr/share/doc/zlib1g-dev/examples/enough.c")], ["150", "9", "15"]),
    "thumbnails": ([SOURCES / "thumbnails.c"], []),
    "delays": ([TEST_SOURCES / "delays.c", TEST_SOURCES / "delays_library.c"], ["100", "write_log", "fsync"]),
    "lengths": ([SOURCES / "lengths.c"], []),
}

DELAYS = [
    ("serve", "cpu"), ("tokenize", "cpu"), ("check_row", "cpu"), ("codec_checksum", "cpu"),
    ("parse", "sleep"), ("read_page", "sleep"), ("codec_encode", "sleep"),
    ("write_log", "fsync"), ("scan_table", "read"), ("codec_checksum", "fsync"),
]


def capture(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed: {done.stderr}")
    return done.stdout


def latency(*arguments: object) -> Any:
    return json.loads(capture(WHYSLOW, "latency", "--json", *arguments))


@dataclass
class Comparison:
    """One calling context: what instrumentation measured, and what was inferred from the same run."""

    stack: tuple[str, ...]
    calls: int
    total_ns: int
    inferred: list[dict[str, Any]]

    def sum(self, key: str) -> int:
        return sum(int(context[key]) for context in self.inferred)

    def error(self) -> float:
        return self.sum("total_ns") / self.total_ns - 1

    def is_bounded(self) -> bool:
        return self.sum("low_ns") <= self.total_ns <= self.sum("high_ns")


def read_exact(program: str) -> dict[tuple[str, ...], tuple[int, int]]:
    names = {int(fields[0], 16): fields[2].partition(".")[0]
             for fields in map(str.split, capture("nm", "--defined-only", program).splitlines())}
    sums: dict[tuple[str, ...], tuple[int, int]] = defaultdict(lambda: (0, 0))
    for calls, total_ns, *addresses in map(str.split, Path("exact.txt").read_text().splitlines()):
        stack = tuple(names[int(address, 16)] for address in addresses)
        sums[stack] = (sums[stack][0] + int(calls), sums[stack][1] + int(total_ns))
    return sums


def compare_with_exact(program: str) -> tuple[list[Comparison], int]:
    """Returns the comparisons and the sample period."""
    sources, arguments = INSTRUMENTED[program]
    if not Path(program).exists():
        capture(*COMPILE, "-c", SOURCES / "exact.c")
        capture(*COMPILE, "-no-pie", "-finstrument-functions", "-finstrument-functions-exclude-file-list=program.h,"
                "/usr/lib/gcc,/usr/include/x86_64,/usr/include/stdlib.h", *sources, "exact.o", "-lm", "-o", program)
    capture(WHYSLOW, "record", "--", f"./{program}", *arguments)
    exact, answer = read_exact(program), latency()
    instrumented = {stack[-1] for stack in exact}
    inferred = defaultdict(list)
    for context in answer["contexts"]:
        if context["function"] in instrumented:
            inferred[tuple(name for name in context["stack"] if name in instrumented)].append(context)
    comparisons = [Comparison(stack, calls, ns, inferred[stack]) for stack, (calls, ns) in exact.items()]
    return comparisons, answer["sample_period_ns"]


def accuracy() -> None:
    print("program      calls     contexts  median error  worst error  inside bounds  trusted counts within 10%")
    for program in INSTRUMENTED:
        comparisons, period_ns = compare_with_exact(program)
        run_ns = max(comparison.total_ns for comparison in comparisons)
        notable = [comparison for comparison in comparisons if comparison.total_ns > run_ns / 100]
        long = [c for c in notable if c.total_ns >= 5 * period_ns * c.calls]
        # Below a twentieth of a period, the hooks themselves are too large a part of a call to give its true time.
        shorter = [c for c in notable if c not in long and 20 * c.total_ns >= period_ns * c.calls]
        for label, group in (("long", long), ("shorter", shorter)):
            errors = [abs(comparison.error()) for comparison in group] or [0]
            trusted = [c for c in group if c.inferred and all(i["count"] == "trusted" for i in c.inferred)]
            counted = [c for c in trusted if abs(c.sum("calls") / c.calls - 1) <= 0.1]
            print(f"{program:12} {label:9} {len(group):8} {statistics.median(errors):13.1%} {max(errors):12.1%} "
                  f"{sum(c.is_bounded() for c in group):14} {len(counted):15} of {len(trusted)}")
            for c in group:
                if not c.is_bounded() or (c in long and abs(c.error()) > 0.1) or (c in trusted and c not in counted):
                    print(f"  {' '.join(c.stack[-3:])}: {c.calls} calls, {c.total_ns} ns; inferred",
                          *(f"{key} {c.sum(key)}" for key in ("calls", "low_ns", "total_ns", "high_ns")))


def curve() -> None:
    runs = [compare_with_exact("lengths") for _ in range(3)]
    print("periods  worst total error  calls found  p50 error  inside bounds  count")
    for stack in sorted((c.stack for c in runs[0][0] if len(c.stack) == 2), key=lambda s: int(s[1].split("_")[1])):
        same = [c for comparisons, _ in runs for c in comparisons if c.stack == stack]
        periods = int(stack[1].split("_")[1]) * 1000 / runs[0][1]
        print(f"{periods:7.2f} {max(abs(c.error()) for c in same):18.1%} "
              f"{statistics.median(c.sum('calls') / c.calls for c in same):12.0%} "
              f"{statistics.median(c.sum('p50_ns') * c.calls / c.total_ns - 1 for c in same):+10.0%} "
              f"{sum(c.is_bounded() for c in same):9} of {len(same)} ",
              *sorted({i["count"] for c in same for i in c.inferred}))


def delays() -> None:
    capture(*COMPILE, "-shared", "-fPIC", TEST_SOURCES / "delays_library.c", "-o", "libcodec.so")
    capture(*COMPILE, TEST_SOURCES / "delays.c", Path("libcodec.so").resolve(), "-o", "delays")
    capture(WHYSLOW, "record", "-o", "baseline.trace", "--", "./delays", 40)
    hits = 0
    for injected in [*DELAYS, ()]:
        capture(WHYSLOW, "record", "--", "./delays", 40, *injected)
        changes = [c for c in latency("--baseline", "baseline.trace")["changes"] if c["caused_ns"]]
        hits += bool(changes and injected and changes[0]["function"] == injected[0])
        print(f"{' '.join(injected) or 'no delay':22}",
              "; ".join(f"{c['function']} {c['caused_ns'] / 1e6:+.0f} ms, {c['change']}" for c in changes[:2]))
    print(f"ranked first: {hits} of {len(DELAYS)}")


def time_and_memory(*command: object) -> tuple[float, int]:
    started = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss * 1024


def scale() -> None:
    sizes = [(1_000_000, 20), (10_000_000, 20), (1_000_000, 200)]
    for events, depth in sizes:
        with open(f"{events}-{depth}.trace", "wb") as file:
            subprocess.run([ROOT / "build/tests/simulate_calls", str(events), str(depth)], stdout=file, check=True)
    rounds = [[time_and_memory(WHYSLOW, "latency", f"{e}-{d}.trace") for e, d in sizes] for _ in range(3)]
    print("simulated events  depth  seconds  against the first  ns a frame  events a second  bytes an event")
    for index, (events, depth) in enumerate(sizes):
        seconds = statistics.median(results[index][0] for results in rounds)
        ratio = statistics.median(results[index][0] / results[0][0] for results in rounds)
        print(f"{events:16,} {depth:6} {seconds:8.2f} {ratio:18.1f} {seconds * 1e9 / (events / 4 * depth):11.1f} "
              f"{events / seconds:16,.0f} {rounds[0][index][1] / events:15.1f}")


def syscalls() -> None:
    capture(*COMPILE, SOURCES / "syscalls.c", "-o", "syscalls")
    print("syscalls a second  record  record --syscalls  (time against native)")
    for count, steps in ((2000, 100_000), (20_000, 10_000), (200_000, 1000), (1_500_000, 0)):
        ways: list[list[object]] = [[], [WHYSLOW, "record", "--"], [WHYSLOW, "record", "--syscalls", "--"]]
        rounds = [[int(capture(*way, "./syscalls", count, steps)) for way in ways] for _ in range(5)]
        plain, stacks = (statistics.median(times[way] / times[0] for times in rounds) for way in (1, 2))
        print(f"{count * 1e9 / statistics.median(times[0] for times in rounds):17,.0f} {plain:7.2f} {stacks:18.2f}")


if __name__ == "__main__":
    benchmarks = {function.__name__: function for function in (accuracy, curve, delays, scale, syscalls)}
    if len(sys.argv) != 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        os.chdir(folder)
        benchmarks[sys.argv[1]]()
