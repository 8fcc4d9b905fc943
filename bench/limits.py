#!/usr/bin/python3
"""The time that whyslow takes to refuse input past each stated limit, under a 1 GiB address-space cap.

Usage: bench/limits.py [CASE...]     The cases are those of tests/live/oversized.py.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests/live"))
from oversized import CASES, UNDER_CAP  # noqa: E402

ROUNDS = 3


def measure(name: str, path: Path) -> None:
    words, make, message = CASES[name]
    path.write_bytes(make())
    seconds = []
    for _ in range(ROUNDS):
        began = time.monotonic()
        done = subprocess.run([*UNDER_CAP, str(ROOT / "build/whyslow"), *words, str(path)], capture_output=True)
        seconds.append(time.monotonic() - began)
    verdict = "" if message.encode() in done.stderr else f"  NOT REFUSED: status {done.returncode}"
    print(f"{name:32}{path.stat().st_size:12,} bytes {statistics.median(seconds):7.3f} s{verdict}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for case in sys.argv[1:] or CASES:
            measure(case, Path(scratch) / "input")
