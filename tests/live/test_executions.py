"""Executions, critical paths and comparisons of real programs."""

import json
import os
import re
import statistics
from pathlib import Path

import pytest

from harness import ROOT, WHYSLOW, ask, build, record, run, whyslow

MARK = ("--execution", "handle_request")
PLANTED = range(9, 100, 10)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return build("slow_requests.c", output=tmp_path_factory.mktemp("server") / "server")


def planted_gap_ns(truth):
    took = truth["duration_ns"]
    others = [ns for index, ns in enumerate(took) if index not in PLANTED]
    return statistics.mean(took[index] for index in PLANTED) - statistics.mean(others)


def is_disturbance(cause):
    """Other work on the machine is a true cause too, but not the planted one."""
    stack = cause["stack"]
    return cause["state"] == "runnable" and len(stack) - stack.index("[runnable]") <= 2


def own_causes(*arguments):
    return [cause for cause in ask("compare", *arguments)["causes"] if not is_disturbance(cause)]


def assert_first_cause(function, thread, *states):
    first = own_causes()[0]
    assert (first["function"], first["thread"]) == (function, thread), first
    assert first["state"] in states, first
    return first


def test_durations_and_paths(server):
    truth = record(server, "lock", options=MARK)["duration_ns"]
    found = ask("executions")["executions"]
    assert [execution["id"] for execution in found] == list(range(1, len(truth) + 1))
    assert statistics.median(abs(execution["duration_ns"] - ns) for execution, ns in zip(found, truth)) < 200_000
    for execution in found:
        assert sum(execution["path"].values()) == execution["duration_ns"]
        assert execution["running_ns"] + execution["runnable_ns"] + execution["blocked_ns"] == execution["duration_ns"]

    slow = max((found[index] for index in PLANTED), key=lambda execution: execution["blocked_ns"])
    assert slow["switches"] >= 1
    at_ns = slow["start_ns"]
    for segment in ask("path", "--id", slow["id"])["segments"]:
        assert segment["start_ns"] == at_ns
        at_ns += segment["duration_ns"]
    assert at_ns == slow["start_ns"] + slow["duration_ns"]


def test_lock_holder(server):
    record(server, "lock", options=MARK)
    first = assert_first_cause("culprit", "helper", "running", "runnable")
    assert first["stack"].index("handle_request") < first["stack"].index("[thread helper]")
    for verb in ("compare", "report"):
        text = " ".join(whyslow(verb).stdout.split())
        assert "in take_lock (slow_requests.c:" in text
        assert re.search(r"waiting for the mutex \w+ while thread helper runs culprit \(slow_requests.c:", text)
    assert ask("report")["findings"][0]["kind"] == "slow_executions"


def test_preempting_thread(server):
    record(server, "preempt", options=MARK)
    assert "[runnable]" in assert_first_cause("culprit", "helper", "runnable")["stack"]


def test_disk_writes_of_another_thread(server):
    record(server, "disk", options=MARK)
    assert "commit" in assert_first_cause("dump", "helper", "disk")["stack"]


def test_hidden_sleep(server):
    record(server, "sleep", options=MARK)
    first = assert_first_cause("back_off", "server", "timer")
    assert first["slow_mean_ns"] * ask("compare")["slow"]["count"] / first["slow_count"] >= 20e6


@pytest.mark.parametrize("channel", ["pipe", "unix", "tcp", "epoll", "eventfd", "fork"])
def test_across_processes(server, channel):
    record(server, channel, options=MARK)
    assert_first_cause("culprit", "helper", "running", "runnable")


def test_page_faults(server):
    record(server, "fault", options=MARK)
    found = ask("executions")["executions"]
    assert all(found[index]["faults"] >= 200 for index in PLANTED)
    causes = own_causes("--slow", "faults>=200")
    assert "touch_pages" in causes[0]["stack"]
    assert any(cause["state"] == "page fault" and "touch_pages" in cause["stack"] for cause in causes)


@pytest.fixture
def limited_cgroup():
    """A child of the test's own cgroup, allowed 2 ms of CPU in every 10."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    version_1 = [path for _, controllers, path in lines if "cpu" in controllers.split(",")]
    parent = "/sys/fs/cgroup/cpu" + version_1[0] if version_1 else "/sys/fs/cgroup" + lines[-1][2]
    group = Path(parent) / f"whyslow-test-{os.getpid()}"
    limits = {"cpu.cfs_period_us": "10000", "cpu.cfs_quota_us": "2000"} if version_1 else {"cpu.max": "2000 10000"}
    group.mkdir()
    try:
        if not all((group / name).exists() for name in limits):
            pytest.skip("the cpu controller is not delegated to this cgroup")
        for name, value in limits.items():
            (group / name).write_text(value)
        yield group
    finally:
        group.rmdir()


def test_cpu_quota(server, limited_cgroup):
    record("sh", "-c", f'echo $$ >"{limited_cgroup}/cgroup.procs" && exec "{server}" compute')
    path = ask("path")
    assert path["path"]["throttled_ns"] > path["path"]["running_ns"]
    assert "throttled by its cgroup's CPU quota" in " ".join(whyslow("path").stdout.split())


@pytest.mark.parametrize("options", [MARK, ()], ids=["marked", "whole"])
def test_two_recordings(server, options):
    renamed = build("slow_requests.c", "-O1", output="rebuilt")
    first = record(server, "sleep", options=options, trace="first")
    second = record(server, "sleep", options=options, trace="second")
    count = 1 if not options else len(first["duration_ns"])
    measured_ns = abs(sum(second["duration_ns"]) - sum(first["duration_ns"])) / count
    unchanged = ask("compare", "first", "second")
    assert unchanged["fast"]["count"] == unchanged["slow"]["count"] == count
    assert not unchanged["causes"] or unchanged["differs"]
    for cause in own_causes("first", "second"):
        assert abs(cause["delta_ns"]) <= measured_ns + 0.05 * unchanged["fast"]["mean_ns"], cause

    record(renamed, "compute", options=options, trace="changed")
    changed = ask("compare", "first", "changed")
    moves = [move for move in changed["causes"] + changed["other_differences"] if not is_disturbance(move)]
    moves.sort(key=lambda move: move["delta_ns"])
    assert (moves[0]["function"], moves[-1]["function"]) == ("back_off", "culprit")


def test_fail_above(server):
    record(server, "steady", options=MARK, trace="steady")
    record(server, "sleep", options=MARK, trace="sleepy")
    quicker, slower = sorted(("steady", "sleepy"), key=lambda trace: ask("executions", trace)["mean_ns"])
    growth = ask("compare", quicker, slower)["change_percent"]
    tripped = whyslow("compare", quicker, slower, "--json", "--fail-above", f"{growth / 2}%", status=3)
    assert json.loads(tripped.stdout)["delta_ns"] > 0
    assert "above the limit" in tripped.stderr
    whyslow("compare", quicker, slower, "--fail-above", growth * 2)
    whyslow("compare", slower, quicker, "--fail-above", "0")


def test_inferred_calls(server):
    record(server, "lock")
    assert "--execution FUNCTION" in whyslow("compare", status=1).stderr
    assert "Did you mean take_lock" in whyslow("executions", "--execution", "take_lok", status=1).stderr
    answer = ask("executions", "--execution", "take_lock")
    assert answer["inferred"] and 1 <= answer["count"] <= 100
    causes = ask("path", "--execution", "take_lock")["causes"]
    assert next(cause for cause in causes if not is_disturbance(cause))["function"] == "culprit"


def test_make(server):
    Path("Makefile").write_text(f"all: a b\n\tsleep 0.05\na:\n\t{server} sleep >a\nb:\n\ttrue\n")
    record("nice", "-n", "-20", "make", "-s", "-j2")
    path = ask("path")
    assert sum(segment["duration_ns"] for segment in path["segments"]) == ask("info")["duration_ns"]
    assert path["threads"][0]["name"] == "server"
    finding = ask("report")["findings"][0]
    assert (finding["kind"], finding["thread"]) == ("path", "server")


def test_bad_input(server):
    record(server, "steady", options=MARK)
    assert "is not a filter" in whyslow("compare", "--slow", "slow", status=2).stderr
    assert "the group is empty" in whyslow("compare", "--slow", "duration>1h", status=1).stderr
    assert "takes a percentage" in whyslow("compare", "--fail-above", "lots", status=2).stderr
    assert "ids run from 1 to 100" in whyslow("path", "--id", "101", status=1).stderr
    third = ask("executions")["executions"][2]
    assert "too few executions" in whyslow("compare", "--to", f"{third['start_ns']}ns", status=1).stderr


def test_postgres_walkthrough():
    settings = {"WHYSLOW": str(WHYSLOW), "SECONDS_OF_LOAD": "3"}
    run(ROOT / "examples/postgres", "postgres.trace", env={**os.environ, **settings})
    waits = [cause for cause in own_causes("postgres.trace")
             if {"ProcSleep", "[thread postgres]"} <= set(cause["stack"])]
    assert any("reindex_index" in cause["stack"] for cause in waits)
    # It keeps the lock until its commit is in the log.
    behind_reindex = sum(cause["delta_ns"] for cause in waits if {"reindex_index", "XLogFlush"} & set(cause["stack"]))
    assert behind_reindex > 0.7 * sum(cause["delta_ns"] for cause in waits) > 0
