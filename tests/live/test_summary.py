"""The summary and the bottleneck analysis, on programs that know what holds them up."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import ROOT, WHYSLOW, ask, build, folded, record, run, time_under, whyslow


@pytest.fixture(scope="module")
def holdups(tmp_path_factory):
    return build("holdups.c", output=tmp_path_factory.mktemp("programs") / "holdups")


def findings_of(kind):
    return [finding for finding in ask("report")["findings"] if finding["kind"] == kind]


def critical_ns(answer, function):
    return sum(finding["critical_ns"] for finding in answer["findings"] if function in finding["stack"])


def heartbeat_of(answer):
    return next(thread for thread in answer["threads"] if thread["name"] == "heartbeat")


def test_two_threads_fight_beside_an_idle_pool(holdups):
    record(holdups, "fight")
    answer = ask("bottlenecks")
    first = answer["findings"][0]
    assert "update_table" in first["stack"] and first["thread"] == "fighter"
    assert (first["waiters"][0]["function"], first["waiters"][0]["threads"]) == ("fight", 1)
    assert answer["locks"][0]["function"] == "fight"
    assert answer["threshold"] == 2
    assert "update_table (holdups.c:" in whyslow("report").stdout


def test_one_view_shows_computing_and_sleeping(holdups):
    truth = record(holdups, "rest")
    for weight in "wall", "criticality":
        stacks = folded(weight)
        assert time_under(stacks, "compute") == pytest.approx(truth["other_ns"], rel=0.1)
        assert time_under(stacks, "rest") == pytest.approx(truth["culprit_ns"], rel=0.1)
    assert findings_of("bottleneck")[0]["function"] == "rest"


def test_lock_holder_asleep_beside_a_heartbeat(holdups):
    truth = record(holdups, "sleep-under-lock")
    answer = ask("bottlenecks")
    first = answer["findings"][0]
    assert (first["function"], first["state"], first["waits_for"]) == ("flush_cache", "blocked", "timer")
    assert first["waiters"][0]["function"] == "serve"
    assert critical_ns(answer, "flush_cache") == pytest.approx(truth["culprit_ns"], rel=0.2)
    assert heartbeat_of(answer)["criticality_ns"] < 0.02 * answer["duration_ns"]
    assert "sleeps in usleep" in findings_of("bottleneck")[0]["sentence"]


def test_lock_holder_in_fsync(holdups):
    record(holdups, "sync-under-lock")
    waited_ns = time_under(folded("wait"), "flush_cache") - time_under(folded("wait"), "flush_cache", "[runnable]")
    answer = ask("bottlenecks")
    blocked = [finding for finding in answer["findings"] if finding["state"] == "blocked"]
    if waited_ns > 0.2 * answer["duration_ns"]:
        assert (blocked[0]["function"], blocked[0]["waits_for"]) == ("flush_cache", "disk")
    else:  # On a file system in memory, fsync does not wait.
        assert critical_ns({"findings": blocked}, "flush_cache") <= 1.01 * waited_ns


def test_std_mutex():
    record(build("guarded_map.cpp"))
    first = ask("bottlenecks")["findings"][0]
    assert any(frame.startswith("store::Index::rebuild") for frame in first["stack"])
    assert first["waiters"][0]["function"].startswith("store::Index::insert")
    assert "store::Index::rebuild (guarded_map.cpp:" in whyslow("report").stdout


def test_convoy_names_the_lock(holdups):
    record(holdups, "convoy")
    assert ask("bottlenecks")["locks"][0]["function"] == "count_hits"
    assert any(finding["function"] == "count_hits" for finding in ask("report")["findings"])


def test_only_a_call_that_wakes_several_makes_a_herd():
    for how, is_herd in ("all", True), ("one", False):
        record(build("wakers.c"), how)
        assert ("herd" in [finding["mechanism"] for finding in ask("report")["findings"]]) == is_herd, how


def test_event_loop_is_idle(holdups):
    record(holdups, "event-loop")
    answer = ask("bottlenecks")
    assert answer["idle"][0]["function"] == "event_loop"
    assert answer["idle_ns"] > 0.7 * answer["duration_ns"]
    assert heartbeat_of(answer)["criticality_ns"] < 0.02 * answer["duration_ns"]
    assert findings_of("idle")[0]["function"] == "event_loop"


def test_spinning_does_not_hide_a_serial_phase(holdups):
    record(holdups, "spin")
    answer = ask("bottlenecks")
    assert "update_table" in answer["findings"][0]["stack"]
    assert answer["spinning"][0]["function"] == "await_round"


def test_parallel_program_is_told_what_uses_the_cpu(holdups):
    record(holdups, "parallel")
    assert next(finding["function"] for finding in ask("report")["findings"] if finding["function"]) == "crunch"


def test_slow_stage_of_a_pipeline():
    record("sh", "-c", "head -c 12M /dev/urandom | gzip -9 | wc -c")
    first = ask("bottlenecks")["findings"][0]
    assert first["thread"] == "gzip"
    assert {"head", "wc"} & {waiter["thread"] for waiter in first["waiters"]}


def assert_deadlock_is_shown():
    answer = ask("report")
    assert [finding["function"] for finding in answer["findings"] if finding["kind"] == "hang"] == ["transfer"]
    tellers, main = answer["stuck"]
    assert (tellers["thread"], tellers["threads"], tellers["function"]) == ("teller", 2, "transfer")
    assert "main" in main["stack"]
    assert tellers["waited_ns"] > 0.6 * answer["duration_ns"]
    assert "main > " in whyslow("report").stdout
    return tellers


def test_waits_that_outlast_the_recording(holdups):
    with subprocess.Popen([holdups, "deadlock"]) as program:
        try:
            tasks = Path(f"/proc/{program.pid}/task")
            while [(task / "stat").read_text().split()[2] for task in tasks.iterdir()] != ["S"] * 3:
                time.sleep(0.05)
            time.sleep(0.1)
            whyslow("record", "--duration", "0.7", "-p", program.pid)
        finally:
            program.kill()
    assert assert_deadlock_is_shown()["began_earlier"]
    assert time_under(folded("wait"), "transfer") == pytest.approx(2 * ask("info")["duration_ns"], rel=0.1)


def test_deadlock_ended_by_a_signal(holdups):
    assert whyslow("record", "--", holdups, "killed", status=None).returncode in (-signal.SIGALRM, 128 + signal.SIGALRM)
    assert_deadlock_is_shown()


def test_exit_does_not_pass_for_unlocking(holdups):
    record(holdups, "abandoned")
    assert findings_of("hang")[0]["function"] == "transfer"
    assert not findings_of("bottleneck")


def test_holder_is_named_although_another_thread_runs(holdups):
    record(holdups, "busy-neighbour")
    holder = ask("bottlenecks")["locks"][0]["holder"]
    assert (holder["stack"][-1], holder["state"]) == ("flush_cache", "blocked")
    assert "flush_cache" in whyslow("report").stdout


def test_filters(holdups):
    record(holdups, "rest")
    end_ns = ask("info")["duration_ns"]
    window = ["--from", f"{end_ns - 200_000_000}ns", "--to", f"{end_ns - 100_000_000}ns"]
    assert time_under(folded("wall", *window)) == ask("info", *window)["duration_ns"] == 100_000_000
    assert [finding["function"] for finding in ask("bottlenecks", *window)["findings"]] == ["rest"]
    assert " ".join(window) in ask("report", *window)["findings"][0]["command"]

    record(holdups, "sleep-under-lock")
    assert {frames[0] for frames, _ in folded("wall", "--thread", "heartbeat")} == {"heartbeat"}
    tid = next(thread["tid"] for thread in ask("info")["threads"] if thread["name"] == "worker")
    assert [thread["tid"] for thread in ask("bottlenecks", "--thread", tid)["threads"]] == [tid]
    assert "Did you mean worker" in whyslow("report", "--thread", "wroker", status=1).stderr


def test_same_answers_without_the_binary():
    program = build("holdups.c")
    record(program, "fight")
    commands = [["report"], ["bottlenecks", "--json"], ["export", "--format", "folded"]]
    before = [whyslow(*command).stdout for command in commands]
    program.unlink()
    assert [whyslow(*command).stdout for command in commands] == before
    assert "update_table (holdups.c:" in before[0]


def test_wrong_usage_destroys_nothing():
    record("true")
    trace = Path("whyslow.trace").read_bytes()
    for words, message in [
        (["export"], "--format is missing"),
        (["export", "--format", "svg"], "not a format"),
        (["export", "--format", "folded", "--weight", "heavy"], "not a weight"),
        (["export", "--format", "folded", "--label", "bare"], "KEY=VALUE"),
        (["export", "--format", "folded", "-o", "whyslow.trace"], "the input itself"),
        (["export", "--format", "folded", "--json"], "unknown option"),
        (["report", "--html", "-"], "name a file"),
        (["record", "--label", "a=\udcff", "true"], "UTF-8"),
        (["bottlenecks", "--threshold", "many"], "number of threads"),
    ]:
        assert message in whyslow(*words, status=2).stderr
    assert Path("whyslow.trace").read_bytes() == trace
    assert "No space left" in whyslow("export", "--format", "folded", "-o", "/dev/full", status=1).stderr
    whyslow("export", "--format", "folded", "-o", "stacks")
    assert Path("stacks").read_text() == whyslow("export", "--format", "folded").stdout


def test_demo_program():
    run("cc", "-O2", "-g", "-pthread", ROOT / "examples/demo.c", "-o", "demo")
    summary = run(WHYSLOW, "--", os.path.abspath("demo")).stderr
    assert "wait_for_replica (demo.c:" in summary
    assert len(summary.splitlines()) <= 40
    first = findings_of("bottleneck")[0]
    assert first["function"] == "wait_for_replica"
    assert (first["mechanism"], first["object"]) == ("lock", "log_lock")
    assert "in write_audit_log" in first["sentence"]
