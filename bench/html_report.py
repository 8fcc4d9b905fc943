#!/usr/bin/python3
"""The size of the HTML report, and the time until each view is painted, for simulated traces of 10 million events.

Usage: bench/html_report.py [CASE...]     Run `scripts/build all` and scripts/install-node-packages first.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHYSLOW = ROOT / "build/whyslow"
ROUNDS = 3
CASES = {
    "threads": ["simulate_schedule", "200", "10000000"],
    "requests": ["make_executions", "100000", "12"],
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def measure(name: str, folder: Path) -> None:
    trace, page = folder / "simulated.trace", folder / "report.html"
    tool, *arguments = CASES[name]
    with trace.open("wb") as out:
        subprocess.run([str(ROOT / "build/tests" / tool), *arguments], stdout=out, check=True)
    events = json.loads(output_of(WHYSLOW, "info", trace, "--json"))["events"]
    began = time.monotonic()
    output_of(WHYSLOW, "report", trace, "--html", page)
    print(f"{name}: {events:,} simulated events, a page of {page.stat().st_size / 1e6:.1f} MB, "
          f"written in {time.monotonic() - began:.1f} s")

    rounds = [json.loads(output_of("node", ROOT / "tests/browser/time_views.mjs", page)) for _ in range(ROUNDS)]
    for view, first in rounds[0].items():
        seconds = statistics.median(results[view]["seconds"] for results in rounds)
        aggregated = any(notice.startswith("Aggregated") for notice in first["notices"])
        print(f"  {view:10} {seconds:5.2f} s{'  says that it aggregated' if aggregated else ''}", flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            measure(case, Path(scratch))
