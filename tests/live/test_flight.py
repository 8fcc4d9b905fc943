"""The flight recorder keeps a bounded window, and writes it when asked."""

import os
import signal
import time
from pathlib import Path

from background import await_ready, started, wait_until
from harness import WHYSLOW, ask, build, folded, record, time_under, whyslow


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
