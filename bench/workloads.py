"""The programs on which recording is timed. Servers listen on loopback, and their load is not recorded."""

import http.client
import re
import shlex
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

ROOT = Path(__file__).resolve().parents[1]
WHYSLOW = ROOT / "build/whyslow"


@dataclass
class Workload:
    command: str
    setup: str = "true"
    # For a server: warms it up, applies the load, stops the server, and returns the seconds for 100,000 requests.
    load: Optional[Callable[[], float]] = None
    times_report: bool = False
    prints_cost: bool = False


def shell(script: str) -> str:
    return subprocess.run(["bash", "-ec", script], check=True, stdout=subprocess.PIPE, text=True).stdout


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def rate_in(pattern: str, text: str) -> float:
    return float(re.findall(pattern, text)[-1])


PORT = free_port()
# Left to the scheduler, the server and its client share a CPU in some runs and not in others.
REDIS = f"taskset -c 0 redis-server --bind 127.0.0.1 --port {PORT} --save ''"
AWAIT_REDIS = f"timeout 20 sh -c 'until redis-cli -p {PORT} ping; do sleep 0.05; done' >/dev/null 2>&1"
POSTGRES_BIN = max(Path("/usr/lib/postgresql").glob("*/bin"), default="/usr/bin")
AS_POSTGRES = f"setpriv --reuid=postgres --regid=postgres --clear-groups {POSTGRES_BIN}/"
POSTGRES_OPTIONS = f"-h 127.0.0.1 -p {PORT} -k /tmp -c fsync=off -c log_min_messages=fatal"
CLIENT = f"-h 127.0.0.1 -p {PORT} -U postgres"
DATABASE = f"{CLIENT} postgres"
COMPILE_JAVA = f"javac -d . {shlex.quote(str(ROOT / 'bench/Work.java'))}"
BIG_FILE = 'for i in 1 2 3; do cat "$(gcc -print-prog-name=cc1)"; done >input'


def compile_program(name: str) -> str:
    return f"gcc -O2 -D_GNU_SOURCE -pthread {shlex.quote(str(ROOT / 'bench' / name))}.c -o {name}"


def load_redis() -> float:
    printed = shell(f"{AWAIT_REDIS}; for count in 25000 100000; do "
                    f"taskset -c 1 redis-benchmark -p {PORT} -q -n $count -t get; done; redis-cli -p {PORT} shutdown")
    return 1e5 / rate_in(r"([\d.]+) requests per second", printed)


def load_postgres() -> float:
    printed = shell(f"timeout 20 sh -c 'until pg_isready -q {CLIENT}; do sleep 0.05; done'; "
                    f"for seconds in 1 2; do pgbench -n -S -c 4 -T $seconds {DATABASE}; done; "
                    "kill -INT $(head -n 1 data/postmaster.pid)")
    return 1e5 / rate_in(r"tps = ([\d.]+)", printed)


def load_python() -> float:
    def ask(count: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", PORT)
        for _ in range(count):
            connection.request("GET", "/")
            connection.getresponse().read()

    shell(f"timeout 20 bash -c 'until : </dev/tcp/127.0.0.1/{PORT}; do sleep 0.05; done' 2>/dev/null")
    with ThreadPoolExecutor(4) as clients:
        for count in (250, 2000):
            began = time.monotonic()
            list(clients.map(ask, [count] * 4))
        seconds = time.monotonic() - began
    with socket.create_connection(("127.0.0.1", PORT)) as last:
        last.sendall(b"DELETE / HTTP/1.1\r\n\r\n")
    return seconds * 1e5 / (4 * count)


WORKLOADS = {
    "pigz": Workload("pigz -c input", BIG_FILE),
    "xz": Workload("xz -T2 -0 -c input", BIG_FILE),
    "redis": Workload(REDIS, load=load_redis, times_report=True),
    "postgres": Workload(
        f"{AS_POSTGRES}postgres -D data {POSTGRES_OPTIONS}",
        f"{AS_POSTGRES}initdb -A trust -N -D data; {AS_POSTGRES}pg_ctl -D data -l log -o '{POSTGRES_OPTIONS}' start; "
        f"pgbench -q -i {DATABASE} 2>/dev/null; {AS_POSTGRES}pg_ctl -D data stop",
        load_postgres, times_report=True),
    "build": Workload(
        "make -s -B -j$(nproc) $(seq -f %g.o 300)",
        "echo 'CC = /usr/bin/gcc -O2' >Makefile; for i in $(seq 300); do "
        "printf '#include <stdio.h>\\nvoid f(int n) { while (n--) printf(\"%%d\", n * %d); }\\n' $i >$i.c; done",
        times_report=True),
    "python": Workload("/usr/bin/python3 -m tabnanny /usr/lib/python3*/{asyncio,email,xml,*.py}"),
    "python-server": Workload(f"taskset -c 0 /usr/bin/python3 {shlex.quote(str(ROOT / 'bench/http_server.py'))} {PORT}",
                              load=load_python),
    "storm": Workload("./ping_pong", compile_program("ping_pong")),
    "java": Workload("java -Xmx64m Work", COMPILE_JAVA, prints_cost=True),
    "java-server": Workload(f"taskset -c 0 java Work {PORT}", COMPILE_JAVA, load_redis),
    "threaded-server": Workload(f"taskset -c 0 ./nil_server {PORT}", compile_program("nil_server"), load_redis),
    "spin": Workload("./spin", compile_program("spin"), prints_cost=True),
    "true": Workload("true"),
}
