"""Go: stacks across the system stack, its collector and scheduler, and goroutines. GO may name another compiler."""

import os
import subprocess

import pytest
from harness import PROGRAMS, WHYSLOW, ask, folded, record, run, time_under, whyslow

MS = 1e6


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "go_timed"
    run(os.environ.get("GO", "/usr/bin/go"), "build", "-o", program, "go_timed.go", "go_timed_c.go", cwd=PROGRAMS)
    return program


def whole_share(stacks):
    cut = sum(ns for frames, ns in stacks if frames[1] in ("[truncated]", "[no stack]"))
    return 1 - cut / time_under(stacks)


def causes_of_jobs(*options):
    return [(cause["stack"], cause["total_ns"]) for job in ask("executions", *options)["executions"]
            for cause in ask("path", "--id", job["id"], *options)["causes"]]


def test_functions_agree_with_their_own_clocks(timed):
    truth = record(timed, "cpu")
    stacks = folded("cpu")
    assert len(truth) == 4 and whole_share(stacks) > 0.98
    assert {name: time_under(stacks, "main.main", name) for name in truth} == pytest.approx(truth, rel=0.05)
    assert time_under(stacks, "main.callC", "runtime.asmcgocall", "spin_in_c") > 0.85 * truth["main.callC"]
    assert time_under(stacks, "main.allocate", "runtime.systemstack") > 0
    assert time_under(stacks, "main.callThroughC", "main.compute") > 0.85 * truth["main.callThroughC"]


def test_deep_recursion_is_whole_or_marked(timed):
    record(timed, "deep")
    stacks = [(frames, ns) for frames, ns in folded("cpu") if "spin_in_c" in frames]
    assert sum(ns for frames, ns in stacks if frames.count("main.descend") == 1001 and "main.main" in frames) > 80 * MS
    assert time_under(stacks, "[truncated]", "main.descend") > 80 * MS
    assert not any("main.main" in frames and frames.count("main.descend") != 1001 for frames, _ in stacks)


@pytest.mark.parametrize("options", [[], ["--goroutines"]])
def test_brief_processes(timed, options):
    record("sh", "-c", 'for i in 1 2 3 4; do "$0" brief; done >/dev/null', timed, options=options)
    assert time_under(folded("cpu"), "main.main", "spin_in_c") == pytest.approx(200 * MS, rel=0.15)


def test_collection_is_named(timed):
    record(timed, "garbage")
    assert "garbage collection" in " ".join(whyslow("report").stdout.split())


def test_an_idle_scheduler_is_no_finding(timed):
    record(timed, "jobs")
    assert not [finding for finding in ask("report")["findings"] if "runtime." in (finding["function"] or "")]


def test_paths_follow_goroutines(timed):
    truth = record(timed, "jobs", options=["--goroutines", "--execution", "main.job"])
    stacks = folded("wall", "--thread", "runtime.main")
    assert len(truth) == 4 and whole_share(folded()) > 0.98
    assert {name: time_under(stacks, name) for name in truth} == pytest.approx(truth, rel=0.05)
    causes = causes_of_jobs()
    for waiter, blocker, ms in [("lookUp", "refresh", 300), ("consume", "produce", 200), ("ask", "answer", 150)]:
        assert time_under(causes, f"main.{waiter}", f"main.{blocker}", "time.Sleep") > 0.7 * ms * MS, causes
    assert "sync.Mutex" in whyslow("report").stdout


@pytest.mark.parametrize("options", [[], ["--goroutines"]])
def test_no_stranger_is_blamed(timed, options):
    record(timed, "stranger", options=[*options, "--execution", "main.job"])
    causes = causes_of_jobs()
    # It may hold the CPU for which a job queues. A moment without a sample may borrow its stack.
    blamed = sum(ns for stack, ns in causes if "main.stranger" in stack and "[runnable]" not in stack)
    assert blamed < 0.01 * time_under(causes)
    assert ("--goroutines" in whyslow("report").stdout) == (not options)


def test_a_call_is_seen_without_following(timed):
    truth = record(timed, "jobs", options=["--execution", "main.job"])
    assert 100 * MS < time_under(causes_of_jobs(), "[call]") < 1.02 * truth["main.ask"]


def test_a_call_through_the_http_client_is_told_from_a_strangers(timed):
    truth = record(timed, "tiers")
    calling, sleeping = (causes_of_jobs("--service", truth[name]) for name in ("main.caller", "main.sleeper"))
    assert 50 * MS < time_under(calling, "[call]") < 1.1 * truth["main.get"], calling
    assert time_under(sleeping, "[call]") < 0.1 * time_under(sleeping), sleeping


def test_attaching_leaves_the_program_running(timed):
    with subprocess.Popen([timed, "serve"], stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            whyslow("record", "--goroutines", "-p", server.pid, "--duration", "1s")
            assert time_under(folded("wait"), "main.lookUp") > 100 * MS
            with subprocess.Popen([WHYSLOW, "record", "--goroutines", "-p", str(server.pid), "-o", "killed"],
                                  stderr=subprocess.PIPE) as recorder:
                recorder.stderr.readline()
                recorder.kill()
            with pytest.raises(subprocess.TimeoutExpired):
                server.wait(0.3)
        finally:
            server.kill()
