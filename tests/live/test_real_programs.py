"""Stock Debian programs, stripped and without frame pointers: nothing is lost, and the summary names the right code."""

import socket
from pathlib import Path

import pytest
from harness import ask, record, run


@pytest.fixture
def big_file():
    compiler = Path(run("gcc", "-print-prog-name=cc1").stdout.strip())
    Path("input").write_bytes(compiler.read_bytes()[:12_000_000])
    return Path("input")


def summarize(*command):
    record(*command)
    info = ask("info")
    assert info["lost_events"] == 0
    assert info["whole_stack_share"] >= 0.99
    return ask("report")["findings"]


def first_hot(findings):
    return next(finding for finding in findings if finding["kind"] == "hot")


def test_pigz(big_file):
    assert first_hot(summarize("pigz", "-k", "-p", "4", big_file))["function"] == "deflate"


def test_xz(big_file):
    assert "liblzma" in first_hot(summarize("xz", "-k", "-T2", "-0", big_file))["sentence"]


def test_sysbench_mutex():
    summarize("sysbench", "mutex", "--threads=4", "--mutex-num=1", "--mutex-locks=1000000", "--mutex-loops=100", "run")
    assert ask("bottlenecks")["locks"][0]["cpu_ns"] > 0


def test_sysbench_threads():
    summarize("sysbench", "threads", "--threads=8", "--thread-locks=2", "--time=1", "run")
    assert ask("bottlenecks")["locks"][0]["threads"] > 1


def test_redis():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    findings = summarize("sh", "-c", f"""
        redis-server --bind 127.0.0.1 --port {port} --save '' >/dev/null &
        until redis-cli -p {port} ping >/dev/null 2>&1; do kill -0 $! || exit 1; sleep 0.01; done
        redis-benchmark -p {port} -q -n 20000 -t set,get >/dev/null
        kill $!
        wait""")
    assert {finding["thread"] for finding in findings} & {"redis-server", "redis-benchmark"}
