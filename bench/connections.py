"""How recording and `report` scale with connections, for a million requests to Redis. Needs root.

Usage: bench/connections.py
"""

import json
import os
import resource
import signal
import subprocess
import tempfile
import time
from typing import Any

from turns import running
from workloads import AWAIT_REDIS, PORT, REDIS, WHYSLOW, shell


def record(pid: int, connections: int) -> float:
    """Returns the recorder's seconds of CPU."""
    recorder = subprocess.Popen([str(WHYSLOW), "record", "-p", str(pid)], stderr=subprocess.PIPE)
    try:
        assert recorder.stderr and b"recording" in recorder.stderr.readline()
        shell(f"taskset -c 1 redis-benchmark -p {PORT} -q -c {connections} -n 1000000 -t get")
    finally:
        recorder.send_signal(signal.SIGINT)
    usage = os.wait4(recorder.pid, 0)[2]
    return float(usage.ru_utime + usage.ru_stime)


def ask(verb: str) -> tuple[dict[str, Any], float]:
    began = time.perf_counter()
    answer = subprocess.check_output([str(WHYSLOW), verb, "--json"])
    return json.loads(answer), time.perf_counter() - began


def measure(pid: int, connections: int) -> None:
    cpu_s = record(pid, connections)
    report, report_s = ask("report")
    print(f"{connections:,} connections: {report['service']['count']:,} of a million requests, "
          f"{ask('info')[0]['lost_events']} events lost, {os.path.getsize('whyslow.trace') / 1e6:.1f} MB, "
          f"recorder {cpu_s:.2f} s of CPU, report {report_s:.2f} s", *report["caveats"], sep="\n  ", flush=True)


def main() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with running(f"exec {REDIS} --maxclients 20000 --tcp-backlog 4096") as pid:
            shell(AWAIT_REDIS)
            for connections in (1000, 10_000):
                measure(pid, connections)


if __name__ == "__main__":
    main()
