"""The recorder leaves the target as it is, and says clearly what it cannot do."""

import os
import signal
import struct
import zlib
from pathlib import Path

import pytest
from background import await_ready, started
from facts import NAGLE, Facts
from harness import ROOT, WHYSLOW, ask, build, folded, record, run, time_under, whyslow

TRACE = Path("whyslow.trace")
COMMANDS = ["record", "report", "info", "bottlenecks", "executions", "path", "compare", "latency", "hot", "burst",
            "edges", "export", "import", "doctor"]


def test_streams_and_exit_status_are_the_programs():
    done = whyslow("--", "sh", "-c", 'cat; echo "$0 $1" >&2; exit 7', "--", "--help", input="in\n", status=7)
    assert done.stdout == "in\n"
    assert done.stderr.startswith("-- --help\n")
    assert "Where the wall time went" in done.stderr


def test_program_inherits_nothing_of_ours():
    probe = "ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -a; nice; env | grep -v '^_='"
    assert whyslow("record", "--", "sh", "-c", probe).stdout == run("sh", "-c", probe).stdout


def test_closed_streams_do_not_damage_the_trace():
    run("sh", "-c", '"$0" -- true <&- >&- 2>&-', WHYSLOW)
    assert whyslow("info").stderr == ""


def test_trace_is_private_and_holds_no_secrets():
    whyslow("record", "--", build("lives.c"), "child", env={**os.environ, "PASSWORD": "swordfish"})
    assert TRACE.stat().st_mode & 0o777 == 0o600
    data, unpacked, offset = TRACE.read_bytes(), b"", 16
    while offset < len(data):
        size = struct.unpack_from("<I", data, offset + 8)[0]
        if size:
            unpacked += run("zstd", "-d", input=data[offset + 24:offset + 24 + size], text=False).stdout
        offset += 24 + size
    assert b"brief_work" in unpacked and b"swordfish" not in unpacked


@pytest.mark.parametrize("command, status, message", [
    ("no-such-program", 127, "cannot run no-such-program: command not found"),
    ("/etc/passwd", 126, "cannot run /etc/passwd: Permission denied"),
])
def test_failed_start_keeps_the_old_trace(command, status, message):
    TRACE.write_text("precious")
    assert message in whyslow("record", "--", command, status=status).stderr
    assert TRACE.read_text() == "precious"
    assert os.listdir() == [TRACE.name]


@pytest.mark.parametrize("output, message", [
    ("missing/trace", "cannot create missing/trace: No such file or directory"),
    (".", "it is a directory"),
    ("/dev/full", "No space left on device"),
    ("link", "is a symbolic link"),
    ("program", "is a program"),
])
def test_bad_output_stops_before_the_program_runs(output, message):
    Path("victim").write_text("precious")
    os.symlink("victim", "link")
    Path("program").write_bytes(b"\x7fELF")
    assert message in whyslow("record", "-o", output, "--", "touch", "ran", status=1).stderr
    assert not Path("ran").exists()
    assert Path("victim").read_text() == "precious"


def test_crash_leaves_a_whole_trace():
    whyslow("record", "--", build("lives.c"), "crash", status=128 + signal.SIGSEGV)
    assert "signal 11" in whyslow("info").stdout
    assert time_under(folded(), "main", "brief_work") > 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_interrupt_reaches_the_program_once(send):
    with started(WHYSLOW, "record", "--", build("lives.c"), "interrupts") as recorder:
        await_ready(recorder)
        send(recorder.pid, signal.SIGINT)
        assert recorder.wait() == 1
    assert whyslow("info").stderr == ""


def test_duration_ends_the_recording_and_not_the_program():
    done = whyslow("record", "--duration", "200ms", "--", "sh", "-c", "sleep 2; exit 4", status=4)
    assert "waiting for sh to exit" in done.stderr
    assert 0.19e9 < ask("info")["duration_ns"] < 1.9e9


@pytest.mark.parametrize("timer", ["cpu", "thread"])
def test_either_timer_finds_the_work(timer):
    record(build("lives.c"), "steady", 100, options=["--timer", timer, "-F", 2000])
    stacks = folded("cpu")
    assert time_under(stacks, "main", "serve") > 0.9 * time_under(stacks)


@pytest.mark.unprivileged
@pytest.mark.parametrize("arguments, message", [
    (["record"], "name either a program"),
    (["record", "-p", "1", "--", "true"], "name either a program"),
    (["record", "-F", "0", "true"], "-F must be between"),
    (["record", "--duration", "soon", "true"], "--duration: 'soon' is not a time"),
    (["record", "--begin", "f", "true"], "both --begin and --end"),
    (["record", "--trigger", "5ms", "true"], "--trigger needs --last"),
    (["record", "--label", "x", "true"], "KEY=VALUE"),
    (["info", "--frobnicate"], "unknown option --frobnicate"),
    (["info", "--from", "3"], "--from: '3' is not a time"),
    (["reprot"], "Did you mean report?"),
])
def test_wrong_usage(arguments, message):
    assert message in whyslow(*arguments, status=2).stderr


@pytest.mark.unprivileged
@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"whyslow {command}" in whyslow(command, "--help").stdout.partition("Example:")[2]


def newer_header():
    header = b"\x89WHYSLOW" + struct.pack("<I", 99)
    return header + struct.pack("<I", zlib.crc32(header))


@pytest.mark.unprivileged
@pytest.mark.parametrize("contents, message", [
    (None, "No such file"),
    (b"", "the file is empty"),
    (b"plain text, and plenty of it", "not a whyslow trace"),
    (b"PERFILE2" + bytes(100), "whyslow import"),
    (newer_header(), "format version 99"),
])
def test_file_that_is_no_trace(contents, message):
    if contents is not None:
        TRACE.write_bytes(contents)
    assert message in whyslow("report", status=1).stderr


@pytest.mark.unprivileged
def test_trace_of_format_version_1_opens_whole():
    trace = ROOT / "tests/data/format-1.trace"
    assert whyslow("info", trace).stderr == ""
    assert len(ask("executions", trace)["executions"]) == 12
    assert time_under(folded("cpu", trace), "janitor", "compact") > 10e6


@pytest.mark.unprivileged
def test_trace_of_format_version_2_opens_whole():
    trace = ROOT / "tests/data/format-2.trace"
    assert whyslow("info", trace).stderr == ""
    facts = Facts(trace)
    assert {item.kind for item in facts.objects} == {
        "none", "futex", "file", "pipe", "socket", "task", "semaphore", "memory", "other"}
    (wait,) = facts.waits_of("taker", "futex")
    assert (wait.object.name, wait.holder.name, wait.thread.command.split()[0]) == ("ledger", "mutex", "./waits")
    assert facts.waits_of("nagle", "read")[0].socket_state == NAGLE and facts.all("usage") and facts.all("rename")
