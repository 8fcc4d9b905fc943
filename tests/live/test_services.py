"""Debian's own servers, with a planted cause and no markers. Their clients know the truth."""

import json
import random
import re
import socket
import time
from functools import partial
from pathlib import Path

import pytest
from background import started, wait_until
from harness import ask, folded, run, whyslow
from services import (attached, http_client, nginx, node, postgres, postgres_client, record_load, redis, redis_client,
                      repeat)

# The planted causes take several times as long, and no hiccup of the machine takes so long.
SLOW_NS = 60e6


def assert_agrees_with_clients(took_ns, *arguments):
    seen_ns = [execution["duration_ns"] for execution in ask("executions", *arguments)["executions"]]
    assert len(seen_ns) == pytest.approx(len(took_ns), rel=0.01)
    # As many of the slowest are taken on each side, so that one near the limit cannot decide.
    slow_ns = [ns for ns in took_ns if ns > SLOW_NS]
    assert slow_ns and sum(sorted(seen_ns)[-len(slow_ns):]) == pytest.approx(sum(slow_ns), rel=0.15)


def first_cause():
    """Apart from the CPU time that the machine's other programs take."""
    finding = next(finding for finding in ask("report")["findings"] if finding["mechanism"] != "rivals")
    assert finding["kind"] == "slow_executions", finding["sentence"]
    return finding


def test_nginx_compresses_on_its_event_loop_under_tls():
    Path("small").write_text("ok")
    Path("large").write_bytes(bytes(random.Random(1).choices(b"abcd", k=400_000)))
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-keyout", "key", "-out", "certificate")
    server = "ssl_certificate certificate; ssl_certificate_key key; " \
        "location /large { gzip on; gzip_types *; gzip_comp_level 9; }"
    with nginx(server, "ssl") as (pid, port):
        took_ns = record_load(["-p", pid], lambda: http_client(port, "/small", tls=True),
                              lambda: http_client(port, "/large", tls=True))
    assert_agrees_with_clients(took_ns)
    assert {"[unread]", "deflate"} <= set(first_cause()["stack"])
    assert ask("report")["service"]["name"] == str(port)


def test_redis_runs_a_long_script_behind_a_unix_socket():
    spin = "local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end " \
        "local stop = now() + 0.2 while now() < stop do for i = 1, 1e5 do end end return 1"
    with redis() as pid:
        took_ns = record_load(["-p", pid], lambda: redis_client("GET key"), lambda: redis_client(f'EVAL "{spin}" 0'))
    assert_agrees_with_clients(took_ns, "--service", "redis.sock")
    assert {"[unread]", "evalGenericCommand"} <= set(first_cause()["stack"])

    events = json.loads(whyslow("export", "--format", "chrome").stdout)["traceEvents"]
    assert sum(event.get("cat") == "execution" and event["ph"] == "b" for event in events) == len(took_ns)


def test_postgres_waits_for_a_table_lock():
    with postgres() as (pid, port):
        postgres_client(port, "CREATE TABLE items (id int)")()
        took_ns = record_load(["-p", pid], lambda: postgres_client(port, "SELECT * FROM items"),
                              lambda: postgres_client(port, "BEGIN; LOCK items; SELECT pg_sleep(0.2); COMMIT"))
    assert_agrees_with_clients(took_ns)
    assert {"LockAcquireExtended", "[thread postgres]", "pg_sleep"} <= set(first_cause()["stack"])
    # The postmaster slept at the attach, so its kernel frames were taken from inside a hook.
    assert not [frames for frames, _ in folded() if "__bpf_get_stack" in frames]


def test_node_hashes_on_its_event_loop_over_ipv6():
    with node(host="::1") as (pid, port):
        took_ns = record_load(["-p", pid], lambda: http_client(port, "/", "::1"),
                              lambda: http_client(port, "/hash", "::1"))
    assert_agrees_with_clients(took_ns)
    stack = first_cause()["stack"]
    assert stack[0] == "[unread]" and any("PBKDF2" in frame for frame in stack)


def test_request_is_followed_through_a_proxy_to_a_timer_and_not_to_other_requests():
    with node() as (backend, inner), nginx(f"location / {{ proxy_pass http://127.0.0.1:{inner}; }}") as (proxy, port):
        clients = [partial(http_client, port, path) for path in ("/", "/later")]
        took_ns = record_load(["-p", f"{backend},{proxy}"], *clients)
        assert_agrees_with_clients(took_ns)
        assert_agrees_with_clients(took_ns, "--service", inner)
        assert ask("report")["service"]["name"] == str(port)
        assert first_cause()["stack"][:3] == ["[call]", "[thread node]", "[set aside]"]

        record_load(["-p", proxy], *clients)
    finding = first_cause()
    assert re.search(rf"reply from 127.0.0.1:{inner}.* not recorded. Its 243 replies", finding["sentence"])
    assert f"record -p {proxy} -p {backend} " in finding["command"]


@pytest.mark.parametrize("no_delay", [False, True])
def test_reply_in_two_writes_is_held_by_nagles_rule(no_delay):
    server = f"""from http.server import *
class Handler(SimpleHTTPRequestHandler): protocol_version, disable_nagle_algorithm = "HTTP/1.1", {no_delay}
server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()"""
    Path("small").write_text("ok")
    with started("/usr/bin/python3", "-c", server) as process:
        request = http_client(int(process.stdout.readline()), "/small")
        with attached("-p", process.pid):
            repeat(request, 30, 0)
    held = [finding for finding in ask("report")["findings"] if finding["kind"] == "held_replies"]
    assert [finding["mechanism"] for finding in held] == ([] if no_delay else ["nagle"])
    assert no_delay or (held[0]["count"] >= 20 and "TCP_NODELAY" in held[0]["sentence"])


def test_connection_that_lies_unaccepted_counts_and_triggers_the_flight_recorder():
    with node() as (pid, port), attached("-p", pid, "--last", "5s", "--trigger", "150ms") as recorder:
        run("kill", "-STOP", pid)
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(b"GET / HTTP/1.1\r\nHost: test\r\n\r\n")
            time.sleep(0.3)
            run("kill", "-CONT", pid)
            assert connection.recv(4096)
        assert "a request took" in recorder.stderr.readline()
    executions = ask("executions")["executions"]
    assert len(executions) == 1 and executions[0]["duration_ns"] > 300e6


def test_http2_and_pipelining_get_no_percentiles():
    client = "const session = require('http2').connect(`http://127.0.0.1:${process.argv[1]}`); let count = 0;" \
        "setInterval(() => count++ < 50 ? session.request({ ':path': '/later' }).resume() : process.exit(), 15)"
    with node("http2") as (pid, port), attached("-p", pid):
        run("node", "-e", client, port)
    report = ask("report")
    assert report["service"] is None and any("HTTP/2" in caveat for caveat in report["caveats"])

    with node() as (pid, port), attached("-p", pid), socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        repeat(lambda: connection.sendall(b"GET /later HTTP/1.1\r\nHost: test\r\n\r\n"), 30, 0.015)
    assert "pipelining" in whyslow("executions", status=1).stderr


def test_subscriber_is_idle_and_its_stream_is_no_request():
    with redis() as pid, started("redis-cli", "-s", "redis.sock", "subscribe", "news") as subscriber:
        wait_until(lambda: run("redis-cli", "-s", "redis.sock", "publish", "news", "x").stdout == "1\n")
        with attached("-p", pid, "-p", subscriber.pid):
            repeat(redis_client("PUBLISH news x"), 10, 0.03)
    assert len(ask("executions")["executions"]) == 10
    assert {finding["mechanism"] for finding in ask("report", "--thread", "redis-cli")["findings"]} <= {"idle"}


def test_port_without_traffic_and_trace_without_requests():
    Path("small").write_text("ok")
    with nginx("") as (pid, port):
        with attached("-p", pid):
            repeat(http_client(port, "/small"), 3, 0)
        assert len(ask("executions")["executions"]) == 3
        assert f"serves port {port} (3 requests)" in whyslow("executions", "--service", 1, status=1).stderr

        with attached("-p", pid, "--no-requests"):
            repeat(http_client(port, "/small"), 3, 0)
    assert "--no-requests" in whyslow("executions", "--service", port, status=1).stderr
    assert ask("report")["service"] is None
