"""--key, which pairs the two ends of an execution by an argument."""

import pytest
from harness import PROGRAMS, ask, build, run, whyslow


def assert_paired(program, begin, end):
    done = whyslow("record", "--begin", begin, "--end", end, "--key", "arg0,arg1", "--", program)
    bounds = [[int(word) for word in line.split()] for line in done.stdout.splitlines()]
    found = sorted(ask("executions")["executions"], key=lambda execution: execution["start_ns"])
    assert len(found) == len(bounds) == 12, done.stderr
    for execution, (least_ns, most_ns) in zip(found, bounds):
        assert least_ns <= execution["duration_ns"] <= most_ns


@pytest.mark.parametrize("begin, end", [("submit", "complete"), ("usdt:app:submit", "syscall:getppid"),
                                        ("syscall:getpgrp", "usdt:app:complete")])
def test_points_pair_across_threads(begin, end):
    assert_paired(build("handover.c", "-rdynamic"), begin, end)


def test_go_passes_arguments_in_other_registers():
    run("go", "build", "-o", "handover", PROGRAMS / "handover.go")
    assert_paired("./handover", "main.submit", "main.complete")


def test_a_wrong_key_is_not_overruled():
    done = whyslow("record", "--begin", "usdt:app:submit", "--end", "usdt:app:complete", "--key", "arg1", "--",
                   build("handover.c"))
    assert "usdt:app:submit has no readable arg1" in done.stderr
    assert "with the same --key argument" in whyslow("executions", status=1).stderr


@pytest.mark.parametrize("flags, message", [
    ("--execution f --key arg0", "--key needs --begin and --end"),
    ("--begin f --end f --key arg0", "two different points"),
    ("--begin f --end g --key arg6", "arg0 (the first argument) to arg5"),
    ("--begin f --end g --key id", "not 'id'"),
])
def test_misuse(flags, message):
    assert message in whyslow("record", *flags.split(), "--", "true", status=2).stderr
