"""Starts stock servers on loopback, loads them, and records them from outside their clients."""

import contextlib
import http.client
import signal
import socket
import ssl
import struct
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from background import started, wait_until
from harness import PROGRAMS, WATCHDOG_S, WHYSLOW, run

NGINX_CONFIGURATION = """
daemon off;
user root;
pid {folder}/nginx.pid;
events {{}}
http {{
    access_log off;
    sendfile on;
    server {{ listen 127.0.0.1:{port} {flags}; root {folder}; {server} }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def accepts(address, family=socket.AF_INET):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


@contextlib.contextmanager
def nginx(server, flags=""):
    port, folder = free_port(), Path.cwd()
    Path("nginx.conf").write_text(NGINX_CONFIGURATION.format(folder=folder, port=port, flags=flags, server=server))
    with started("nginx", "-e", "stderr", "-c", folder / "nginx.conf") as process:
        wait_until(lambda: accepts(("127.0.0.1", port)))
        yield process.pid, port


@contextlib.contextmanager
def node(protocol="http", host="127.0.0.1"):
    with started("node", PROGRAMS / "service.js", protocol, host) as process:
        yield process.pid, int(process.stdout.readline())


@contextlib.contextmanager
def redis():
    """It listens on redis.sock."""
    with started("redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "") as process:
        wait_until(lambda: accepts("redis.sock", socket.AF_UNIX))
        yield process.pid


@contextlib.contextmanager
def postgres():
    port, tools = free_port(), max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_owner = ["setpriv", "--reuid", "postgres", "--regid", "postgres", "--clear-groups"]
    with tempfile.TemporaryDirectory() as folder:
        run("chown", "postgres", folder)
        run(*as_owner, tools / "initdb", "-N", "-A", "trust", "--locale", "C", folder, cwd=folder)
        with started(*as_owner, tools / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F",
                     cwd=folder) as process:
            wait_until(lambda: not run(tools / "pg_isready", "-h", "127.0.0.1", "-p", port, status=None).returncode)
            yield process.pid, port
            process.send_signal(signal.SIGQUIT)
            process.wait(WATCHDOG_S)


def http_client(port, path, host="127.0.0.1", tls=False):
    """Each of these three returns a function that makes one request."""
    if tls:
        context = ssl.create_default_context(cafile="certificate")
        context.check_hostname = False
        connection = http.client.HTTPSConnection(host, port, context=context)
    else:
        connection = http.client.HTTPConnection(host, port)

    def request():
        connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
        reply = connection.getresponse()
        assert reply.status == 200 and reply.read()
    return request


def redis_client(command):
    """The reply must be short."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect("redis.sock")

    def request():
        connection.sendall(command.encode() + b"\r\n")
        assert connection.recv(4096)[:1] in b"+:*$"
    return request


def postgres_client(port, query):
    connection = socket.create_connection(("127.0.0.1", port))

    def exchange(kind, body):
        connection.sendall(kind + struct.pack("!I", len(body) + 4) + body)
        reply = b""
        while reply[-6:-1] != b"Z\0\0\0\5":
            part = connection.recv(4096)
            assert part and b"SERROR" not in part, reply + part
            reply += part
    exchange(b"", b"\0\3\0\0user\0postgres\0\0")
    return lambda: exchange(b"Q", query.encode() + b"\0")


def repeat(request, count, pause_s):
    took_ns = []
    for _ in range(count):
        time.sleep(pause_s)
        start_ns = time.monotonic_ns()
        request()
        took_ns.append(time.monotonic_ns() - start_ns)
    return took_ns


@contextlib.contextmanager
def attached(*arguments):
    with started(WHYSLOW, "record", *arguments) as recorder:
        assert "recording process" in recorder.stderr.readline()
        yield recorder
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(WATCHDOG_S) == 0


def record_load(arguments, quick, slow=None):
    """Four clients that `quick` makes ask often, and one from `slow` three times. Returns what each request took."""
    clients = [(quick(), 60, 0.012 + 0.001 * n) for n in range(4)] + ([(slow(), 3, 0.25)] if slow else [])
    for request, _, _ in clients:
        request()
    with attached(*arguments), ThreadPoolExecutor(len(clients)) as pool:
        return [ns for times in pool.map(lambda client: repeat(*client), clients) for ns in times]
