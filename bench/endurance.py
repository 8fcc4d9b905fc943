"""The flight recorder's memory and dumps over a long run, on a server in which nothing lasts. Needs root.

Usage: bench/endurance.py [--minutes N] [--pause MICROSECONDS] [--whyslow PROGRAM] [RECORD-OPTION...]
"""

import argparse
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def describe(whyslow: Path, recorder: subprocess.Popen[str]) -> str:
    status = Path(f"/proc/{recorder.pid}/status").read_text()
    resident, peak = (int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024 for field in ("VmRSS", "VmHWM"))
    descriptors = len(os.listdir(f"/proc/{recorder.pid}/fd"))
    recorder.send_signal(signal.SIGUSR1)
    assert recorder.stderr
    dump = next(line for line in recorder.stderr if "SIGUSR1" in line).split()[-1]
    answer = subprocess.run([whyslow, "executions", "--json", dump], capture_output=True, check=True).stdout
    requests = json.loads(answer)["executions"]
    return (f"{resident:.1f} MiB, peak {peak:.1f}, {descriptors} descriptors, {cpu_seconds(recorder.pid):.1f} s of "
            f"CPU; the dump has {os.path.getsize(dump) / 1e3:.0f} kB and {len(requests)} requests")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--pause", default="10000", help="between two connections")
    parser.add_argument("--whyslow", type=lambda path: Path(path).resolve(), default=ROOT / "build/whyslow")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run(["gcc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", ROOT / "tests/live/programs/restless.c",
                        "-o", "restless"], check=True)
        command = [arguments.whyslow, "record", "--last", "10s", "--trigger", "5s", "--keep", "3", *options,
                   "--", "./restless", arguments.pause]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as recorder:
            try:
                start = time.monotonic()
                for minute in range(1, arguments.minutes + 1):
                    time.sleep(start + 60 * minute - time.monotonic())
                    print(f"after {minute:2} min: {describe(arguments.whyslow, recorder)}", flush=True)
            finally:
                recorder.terminate()
                recorder.communicate()


if __name__ == "__main__":
    main()
