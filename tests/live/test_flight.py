"""The flight recorder keeps a bounded window, and writes it when asked."""

import os
import re
import signal
import threading
import time
from pathlib import Path

from background import await_ready, started, wait_until
from facts import ACCEPTED, Facts
from harness import WATCHDOG_S, WHYSLOW, ask, build, folded, record, time_under, whyslow


def test_only_the_last_window_is_written_at_exit():
    record("sh", "-c", f"{build('lives.c')} child; sleep 2", options=["--last", "500ms"])
    assert 0.5e9 <= ask("info")["duration_ns"] < 1.2e9
    stacks = folded()
    assert not time_under(stacks, "brief_work")
    assert time_under(stacks, "sleep", "nanosleep") > 0.45e9
    assert whyslow("info").stderr == ""


def test_signal_writes_a_window_that_later_ones_do_not_replace():
    with started(WHYSLOW, "record", "--last", "400ms", "--", build("lives.c"), "service", 2) as recorder:
        await_ready(recorder)
        time.sleep(1)
        assert not Path("whyslow.trace").exists()
        recorder.send_signal(signal.SIGUSR1)
        wait_until(Path("whyslow.trace").exists)
        first = Path("whyslow.trace").read_bytes()
        os.killpg(recorder.pid, signal.SIGTERM)
        assert recorder.wait() == 128 + signal.SIGTERM
    assert Path("whyslow.trace").read_bytes() == first
    assert ask("info", "whyslow.trace.2")["events"] > 0
    assert time_under(folded(), "sleeper", "sleep_for_ever") >= 2 * 0.39e9


def test_slow_execution_triggers_a_window_that_holds_it():
    options = ["--last", "1s", "--trigger", "400ms", "--execution", "handle"]
    record(build("incident.c"), options=options)
    slowest = max(execution["duration_ns"] for execution in ask("executions")["executions"])
    assert slowest > 0.5e9
    assert ask("info")["duration_ns"] < 2e9
    assert max(execution["duration_ns"] for execution in ask("executions", "whyslow.trace.2")["executions"]) < 0.4e9


def test_window_holds_only_what_it_uses_and_opens_when_cut():
    program = build("lives.c")
    for threads in (0, 5000):
        record(program, "churn", threads, options=["--last", "300ms"], trace=f"after-{threads}")
    window = Path("after-5000").read_bytes()
    assert len(window) < 2 * Path("after-0").stat().st_size
    assert time_under(folded("wait", "after-5000"), "serve", "usleep") > 0
    assert any(row["text"] for row in ask("hot", "after-5000")["instructions"])
    Path("whyslow.trace").write_bytes(window[:len(window) * 9 // 10])
    assert "cut short" in whyslow("info").stderr
    assert time_under(folded(), "serve") > 0.1e9


def await_dump(recorder, reason):
    watchdog = threading.Timer(WATCHDOG_S / 4, os.killpg, (recorder.pid, signal.SIGKILL))
    watchdog.start()
    try:
        return next(line for line in recorder.stderr if reason in line).split()[-1]
    finally:
        watchdog.cancel()


def test_dumps_are_whole_across_generations():
    """A generation lasts six windows, so dumps that come every half window lie in one or span two."""
    with started(WHYSLOW, "record", "--last", "200ms", "--", build("restless.c"), 2000) as recorder:
        await_ready(recorder)
        time.sleep(2)
        dumps = []
        for _ in range(20):
            time.sleep(0.08)
            recorder.send_signal(signal.SIGUSR1)
            dumps.append(await_dump(recorder, "SIGUSR1"))
    for dump in dumps:
        facts = Facts(dump)
        threads = [thread for thread in facts.threads[1:] if not thread.flags]
        assert len({thread.tid for thread in threads}) == len(threads)
        assert all(thread.tid and thread.command for thread in threads)
        assert all(facts.threads[event.other].name != "[name lost]" for event in facts.all("switch"))
        sockets = [found for found in facts.objects if found.kind == "socket"]
        assert len({socket.id for socket in sockets}) == len(sockets)
        assert sum(not socket.peer for socket in sockets if socket.flags & ACCEPTED) <= 1
        assert {(wait.object.name, wait.holder.name) for wait in facts.waits_of("waiter", "futex")} == {
            ("held_for_ever", "restless")}
        assert all(wait.object.kind == "socket" for wait in facts.waits_of("server", "accept"))
        duration_ns = ask("info", dump)["duration_ns"]
        assert time_under(folded("wall", dump), "waiter", "wait_for_ever") > 0.99 * duration_ns
        accepted = sum(bool(socket.flags & ACCEPTED) for socket in sockets)
        assert len(ask("executions", dump)["executions"]) >= accepted - 4


def test_slow_requests_trigger_and_only_the_newest_traces_are_kept():
    earlier, bystanders = Path("t.20200101T000000.000000Z"), {"t", "t.2", "t.20200101T000000.000000Z.saved"}
    for name in (earlier, *bystanders):
        Path(name).write_text("")
    options = ["-o", "t", "--last", "1s", "--trigger", "600ms", "--keep", 2]
    with started(WHYSLOW, "record", *options, "--", build("restless.c"), 2000) as recorder:
        await_ready(recorder)
        recorder.send_signal(signal.SIGUSR1)
        first = await_dump(recorder, "SIGUSR1")
        assert earlier.exists()
        recorder.send_signal(signal.SIGUSR2)
        slow = await_dump(recorder, "a request took")
        assert not earlier.exists()
        recorder.terminate()
        last = await_dump(recorder, "wrote")
    assert re.fullmatch(r"t\.\d{8}T\d{6}\.\d{6}Z", first)
    assert {path.name for path in Path().glob("t*")} == {slow, last} | bystanders
    assert time_under(folded("wall", slow), "stall") > 0.3e9
    assert "--keep takes a number" in whyslow("record", "--last", "1s", "--keep", 0, "--", "true", status=2).stderr
    assert "--keep needs --last" in whyslow("record", "--keep", 1, "--", "true", status=2).stderr
