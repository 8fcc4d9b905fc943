"""What socket events cost a saturated server, and how recording and `report` scale with connections. Needs root.

Usage: bench/services.py [--runs N] [redis|nginx|postgres|scale]...

The baseline is `record --no-requests`. The server has one CPU and its client another.
"""

import argparse
import contextlib
import json
import os
import resource
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from workloads import (AS_POSTGRES, CONFIGURE_NGINX, DATABASE, NGINX, PORT, POSTGRES_OPTIONS, REDIS, WHYSLOW, WORKLOADS,
                       rate_in, shell)


@dataclass
class Server:
    setup: str
    command: str
    load: str
    rate: str  # A pattern for the requests a second that the load prints.


SERVERS = {
    "redis": Server("true", f"{REDIS} --maxclients 20000 --tcp-backlog 4096",
                    f"redis-benchmark -p {PORT} -q -n 60000 -t get", r"([\d.]+) requests per second"),
    "nginx": Server(CONFIGURE_NGINX, NGINX,
                    f"ab -q -k -c 50 -n 60000 http://127.0.0.1:{PORT}/", r"Requests per second: +([\d.]+)"),
    "postgres": Server(WORKLOADS["postgres"].setup, f"taskset -c 0 {AS_POSTGRES}postgres -D data {POSTGRES_OPTIONS}",
                       f"pgbench -n -S -c 4 -t 4000 {DATABASE}", r"tps = ([\d.]+)"),
}


@contextlib.contextmanager
def serving(server: Server) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        os.chdir(folder)
        shell(server.setup)
        with subprocess.Popen(f"exec {server.command}", shell=True, stdout=subprocess.DEVNULL) as process:
            try:
                time.sleep(0.5)
                shell(server.load)
                yield process.pid
            finally:
                process.send_signal(signal.SIGINT)


def record(pid: int, load: str, *options: str) -> tuple[str, float]:
    """Returns what the load printed, and the recorder's seconds of CPU."""
    recorder = subprocess.Popen([str(WHYSLOW), "record", "-p", str(pid), *options], stderr=subprocess.PIPE)
    assert recorder.stderr and b"recording" in recorder.stderr.readline()
    # It reads symbols at the start, which a recording of ordinary length would spread thin.
    time.sleep(0.2)
    printed = shell(f"taskset -c 1 {load}")
    recorder.send_signal(signal.SIGINT)
    usage = os.wait4(recorder.pid, 0)[2]
    return printed, usage.ru_utime + usage.ru_stime


def measure_overhead(name: str, runs: int) -> None:
    server, sides = SERVERS[name], [("--no-requests",), ()]
    rates: dict[tuple[str, ...], list[float]] = {side: [] for side in sides}
    with serving(server) as pid:
        for index in range(runs):
            for side in sides[::-1] if index % 2 else sides:
                rates[side].append(rate_in(server.rate, record(pid, server.load, *side)[0]))
    ratios = sorted(without / full for without, full in zip(rates[sides[0]], rates[sides[1]]))
    print(f"{name}: {statistics.median(ratios):.3f}x (middle half {ratios[runs // 4]:.2f} to "
          f"{ratios[-1 - runs // 4]:.2f}), at {statistics.median(rates[()]):,.0f} requests a second", flush=True)


def ask(verb: str) -> tuple[dict[str, Any], float]:
    began = time.perf_counter()
    answer = subprocess.check_output([str(WHYSLOW), verb, "--json"])
    return json.loads(answer), time.perf_counter() - began


def measure_scale() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with serving(SERVERS["redis"]) as pid:
        for connections in (1000, 10_000):
            cpu_s = record(pid, f"redis-benchmark -p {PORT} -q -c {connections} -n 1000000 -t get")[1]
            report, report_s = ask("report")
            print(f"{connections:,} connections: {report['service']['count']:,} of a million requests, "
                  f"{ask('info')[0]['lost_events']} events lost, {os.path.getsize('whyslow.trace') / 1e6:.1f} MB, "
                  f"recorder {cpu_s:.2f} s of CPU, report {report_s:.2f} s", *report["caveats"], sep="\n  ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("parts", nargs="*", default=[*SERVERS, "scale"])
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part == "scale":
            measure_scale()
        else:
            measure_overhead(part, arguments.runs)


if __name__ == "__main__":
    main()
