"""The programs on which recording is timed. Servers listen on loopback, and their load is not recorded."""

import re
import shlex
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

ROOT = Path(__file__).resolve().parents[1]
WHYSLOW = ROOT / "build/whyslow"


@dataclass
class Batch:
    """Runs to its end, and is launched by the recorder."""
    command: str
    setup: str = "true"
    times_report: bool = False
    prints_cost: bool = False


@dataclass
class Steady:
    """Runs until it is stopped, and the recorder attaches for a turn."""
    command: str
    progress: Callable[[int], int]  # Given the process id. 200,000 are a unit of work.
    setup: str = "true"
    client: str = "true"
    times_report: bool = False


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
NGINX = 'taskset -c 0 nginx -e stderr -p "$PWD" -c nginx.conf'
CONFIGURE_NGINX = ("echo 'daemon off; pid nginx.pid; events {} http { access_log off; keepalive_requests 1000000; "
                   f"server {{ listen 127.0.0.1:{PORT}; return 200 ok; }} }}' >nginx.conf")
POSTGRES_BIN = max(Path("/usr/lib/postgresql").glob("*/bin"), default="/usr/bin")
AS_POSTGRES = f"setpriv --reuid=postgres --regid=postgres --clear-groups {POSTGRES_BIN}/"
POSTGRES_OPTIONS = f"-h 127.0.0.1 -p {PORT} -k /tmp -c fsync=off -c log_min_messages=fatal"
CLIENT = f"-h 127.0.0.1 -p {PORT} -U postgres"
DATABASE = f"{CLIENT} postgres"
COMPILE_JAVA = f"javac -d . {shlex.quote(str(ROOT / 'bench/Work.java'))}"
BIG_FILE = 'for i in 1 2 3; do cat "$(gcc -print-prog-name=cc1)"; done >input'


def compile_program(name: str) -> str:
    return f"gcc -O2 -D_GNU_SOURCE -pthread {shlex.quote(str(ROOT / 'bench' / name))}.c -o {name}"


def packets(_: int) -> int:
    """A request and its answer are one each."""
    return int(Path("/sys/class/net/lo/statistics/tx_packets").read_text())


def writes(pid: int) -> int:
    return int(rate_in(r"syscw: (\d+)", Path(f"/proc/{pid}/io").read_text()))


def once_listening(client: str) -> str:
    return f"timeout 20 bash -c 'until : </dev/tcp/127.0.0.1/{PORT}; do sleep 0.05; done'; sleep 0.3; exec {client}"


def ab(connections: int) -> str:
    return once_listening(f"taskset -c 1 ab -q -k -c {connections} -n 100000000 http://127.0.0.1:{PORT}/")


REDIS_CLIENT = once_listening(f"taskset -c 1 redis-benchmark -p {PORT} -q -n 2000000000 -t get")

WORKLOADS: dict[str, Batch | Steady] = {
    "pigz": Batch("pigz -c input", BIG_FILE),
    "xz": Batch("xz -T2 -0 -c input", BIG_FILE),
    "redis": Steady(REDIS, packets, client=REDIS_CLIENT, times_report=True),
    "nginx": Steady(NGINX, packets, CONFIGURE_NGINX, ab(50)),
    "postgres": Steady(
        f"{AS_POSTGRES}postgres -D data {POSTGRES_OPTIONS}", packets,
        f"{AS_POSTGRES}initdb -A trust -N -D data; {AS_POSTGRES}pg_ctl -D data -l log -o '{POSTGRES_OPTIONS}' start; "
        f"pgbench -q -i {DATABASE} 2>/dev/null; {AS_POSTGRES}pg_ctl -D data stop",
        once_listening(f"pgbench -n -S -c 4 -T 100000 {DATABASE}"), times_report=True),
    "build": Batch(
        "make -s -B -j$(nproc) $(seq -f %g.o 300)",
        "echo 'CC = /usr/bin/gcc -O2' >Makefile; for i in $(seq 300); do "
        "printf '#include <stdio.h>\\nvoid f(int n) { while (n--) printf(\"%%d\", n * %d); }\\n' $i >$i.c; done",
        times_report=True),
    "python": Batch("/usr/bin/python3 -m tabnanny /usr/lib/python3*/{asyncio,email,xml,*.py}"),
    "python-server": Steady(f"taskset -c 0 /usr/bin/python3 {shlex.quote(str(ROOT / 'bench/http_server.py'))} {PORT}",
                            packets, client=ab(4)),
    "storm": Steady("./ping_pong forever", writes, compile_program("ping_pong")),
    "java": Batch("java -Xmx64m Work", COMPILE_JAVA, prints_cost=True),
    "java-server": Steady(f"taskset -c 0 java Work {PORT}", packets, COMPILE_JAVA, REDIS_CLIENT),
    "threaded-server": Steady(f"taskset -c 0 ./nil_server {PORT}", packets, compile_program("nil_server"),
                              REDIS_CLIENT),
    "spin": Batch("./spin", compile_program("spin"), prints_cost=True),
    "true": Batch("true"),
}
