"""How much of a server's or a build's user time bursts cover, and how true their counts are. Needs root.

Usage: bench/burst_servers.py [--seconds N] [--options 'FLAGS'] [postgres|nginx|redis|build...]
"""

import argparse
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bursts import SOURCES, TRACE, WHYSLOW, WORK, describe_coverage, output_of, under_bursts

POSTGRES = Path("/usr/lib/postgresql/15/bin")
AS_POSTGRES = ["setpriv", "--reuid", "postgres", "--regid", "postgres", "--init-groups"]
NGINX_SETTINGS = """daemon off; worker_processes 2; pid nginx.pid; events {{}}
http {{ access_log off; keepalive_requests 1000000; server {{ listen 127.0.0.1:{port}; root .; }} }}"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def serving(*command: object) -> Iterator[int]:
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as server:
        try:
            time.sleep(2)
            yield server.pid
        finally:
            server.terminate()


def observe(pid: int, options: list[str], load: Callable[[], int], once_a_request: list[str]) -> str:
    """`load` returns how many requests it made."""
    with subprocess.Popen([WHYSLOW, "burst", "-o", TRACE, *options, "-p", str(pid)]) as recorder:
        try:
            time.sleep(1)
            requests = load()
        finally:
            recorder.terminate()
    calls = json.loads(output_of(WHYSLOW, "edges", "--json", TRACE))["calls"]
    shares = {name: sum(call["count"] for call in calls if call["callee"] == name) / requests
              for name in once_a_request}
    return "calls a request: " + ", ".join(f"{name} {share:.2f}" for name, share in shares.items())


def number_after(label: str, *command: object) -> int:
    return int(re.findall(label + r"\s*(\d+)", output_of(*command).decode())[0])


def postgres(seconds: int, options: list[str]) -> str:
    port = free_port()
    output_of(*AS_POSTGRES, POSTGRES / "initdb", "-D", "data", "-A", "trust", "--no-sync")
    with serving(*AS_POSTGRES, POSTGRES / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "") as pid:
        client = [POSTGRES / "pgbench", "-h", "127.0.0.1", "-p", port, "-U", "postgres"]
        output_of(*client, "-iq", "postgres")
        return observe(pid, options, lambda: number_after("processed:", *client, "-Sc8", "-T", seconds, "postgres"),
                       ["raw_parser", "standard_planner", "PortalRun"])


def nginx(seconds: int, options: list[str]) -> str:
    port = free_port()
    Path("page").write_text("text " * 200)
    Path("nginx.conf").write_text(NGINX_SETTINGS.format(port=port))
    with serving("/usr/sbin/nginx", "-p", Path.cwd(), "-e", "errors", "-c", "nginx.conf") as pid:
        client = ["ab", "-qkc16", "-t", seconds, "-n", 200_000 * seconds, f"http://127.0.0.1:{port}/page"]
        return observe(pid, options, lambda: number_after("Complete requests:", *client),
                       ["ngx_http_parse_request_line", "ngx_http_core_find_config_phase", "ngx_http_free_request"])


def redis(seconds: int, options: list[str]) -> str:
    port, requests = free_port(), 60_000 * seconds

    def load() -> int:
        output_of("redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "set", "-r", 100_000, "-n", requests)
        return requests

    with serving("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "") as pid:
        return observe(pid, options, load, ["processCommand", "setCommand"])


def build(seconds: int, options: list[str]) -> str:
    """Two compilers at a time, for twice as long as a server runs."""
    compile_once = f"g++ -O2 -DCOPIES=1 -c {SOURCES / 'templates.cpp'} -o $$.o"
    job = f"end=$(($(date +%s) + {2 * seconds})); while [ $(date +%s) -lt $end ]; do {compile_once}; done"
    output_of(*under_bursts(["sh", "-c", 'sh -c "$0" & sh -c "$0"; wait', job], options))
    return "two jobs of g++ -O2"


def main() -> None:
    cases = {case.__name__: case for case in (postgres, nginx, redis, build)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--options", default="", help="flags for whyslow burst")
    arguments = parser.parse_intermixed_args()
    WORK.mkdir(parents=True, exist_ok=True)
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o777)
            os.chdir(folder)
            remark = cases[name](arguments.seconds, arguments.options.split())
        print(f"{name:8} {describe_coverage(TRACE)}; {remark}", flush=True)
        os.remove(TRACE)


if __name__ == "__main__":
    main()
