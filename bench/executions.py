"""Time and memory of `whyslow compare` on simulated traces of 100,000 executions. Needs `scripts/build all`.

Usage: bench/executions.py [PAIRS]

The baseline is `whyslow info`, which loads the trace and does little else.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
WHYSLOW = str(BUILD / "whyslow")
EXECUTIONS = 100_000


def measure(verb: str, trace: str) -> tuple[float, int]:
    """Seconds and peak bytes."""
    start = time.perf_counter()
    child = subprocess.Popen([WHYSLOW, verb, trace], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"whyslow {verb} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def benchmark(round_trips: int, pairs: int) -> None:
    with tempfile.NamedTemporaryFile() as file:
        subprocess.run([BUILD / "tests/make_executions", str(EXECUTIONS), str(round_trips)], stdout=file, check=True)
        events = json.loads(subprocess.check_output([WHYSLOW, "info", "--json", file.name]))["events"]
        first = json.loads(subprocess.check_output([WHYSLOW, "compare", "--json", file.name]))["causes"][0]
        if first["function"] != "compact_log":
            sys.exit(f"the first cause is {first['function']}, and not the planted one")
        runs = [(measure("info", file.name), measure("compare", file.name)) for _ in range(pairs)]

    ratios = sorted(compare[0] / load[0] for load, compare in runs)
    seconds = statistics.median(compare[0] for _, compare in runs)
    peak = max(compare[1] for _, compare in runs)
    print(f"{events:,} events: compare takes {seconds:.2f} s, {statistics.median(ratios):.2f} times as long as loading "
          f"({ratios[0]:.2f} to {ratios[-1]:.2f}); {events / seconds / 1e6:.1f} million events a second; "
          f"{peak / 2**20:.0f} MiB, {peak / events:.0f} bytes an event")


for trips in (1, 12):
    benchmark(trips, int(sys.argv[1]) if len(sys.argv) > 1 else 5)
