"""The recorder's memory over a long recording of Redis and a stream of short-lived clients. Needs root.

Usage: bench/endurance.py [--minutes N] [RECORD-OPTION...]
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from workloads import AWAIT_REDIS, PORT, REDIS, WHYSLOW


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    arguments, options = parser.parse_known_args()
    script = (f"{REDIS} & {AWAIT_REDIS}; while ((SECONDS < {60 * arguments.minutes + 2})); do "
              f"redis-benchmark -p {PORT} -q -n 2000 -c 2 -t get; sleep 0.5; done; kill $!; wait")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with subprocess.Popen([WHYSLOW, "record", *options, "--", "bash", "-c", script],
                              stdout=subprocess.DEVNULL) as recorder:
            for minute in range(1, arguments.minutes + 1):
                time.sleep(60)
                resident_kib = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{recorder.pid}/status").read_text())[0]
                print(f"after {minute:2} min: {int(resident_kib) / 1024:.1f} MiB", flush=True)
        print(f"{os.path.getsize('whyslow.trace') / 1e6:.1f} MB written")


if __name__ == "__main__":
    main()
