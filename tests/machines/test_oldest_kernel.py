"""Records on Debian's own kernel. That of Debian 12 is 6.1, the oldest that whyslow supports."""

import pytest
from guest import run_in_guest
from harness import ask, build, folded, time_under

SCRIPT = """
whyslow record -F 200 -o holder --execution handle -- lock_holder
whyslow record -F 200 -o storm.trace --stack-budget 20 -- storm 1500
lives service 2 > ready &
until [ -s ready ]; do sleep 0.2; done
whyslow record -F 200 -o attached -p $! --duration 1s
ip link set lo up
whyslow record -F 200 -o service --request-names -- sh -c 'httpd -f -p 127.0.0.1:80 & server=$!; sleep 0.5
    kill -STOP $server; (sleep 1; kill -CONT $server) & wget -q -O /dev/null http://127.0.0.1/ready
    wget -q -O /dev/null http://127.0.0.1/ready; kill $server'
"""
BURST_SCRIPT = """
whyslow burst -o counts --period 20ms -- burst_counts threads
whyslow burst -o habit --period 5ms -- burst_habits steady_size && echo unharmed
"""


def test_bursts_on_debians_kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs = [build("burst_counts.c"), build("burst_habits.c", "-DWITHOUT_SYMBOL")]
    messages = run_in_guest(BURST_SCRIPT, programs)
    assert "unharmed" in messages, messages
    assert "decide" in {call["callee"] for call in ask("edges", "counts")["calls"]}


def test_recording_on_debians_kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    messages = run_in_guest(SCRIPT, [build("lock_holder.c"), build("storm.c"), build("lives.c")])
    assert "kernel 6." in messages and messages.count("whyslow: wrote") == 4, messages
    assert "lacks" not in messages, messages

    cause = ask("compare", "holder")["causes"][0]
    assert (cause["thread"], cause["function"]) == ("janitor", "compact")
    assert "main" in cause["stack"] and "pthread_mutex_lock" in cause["stack"]

    # This kernel lacks sched_exit_tp, so stacks past the budget are taken when the syscall returns.
    waits = folded("wait", "storm.trace")
    assert ask("info", "storm.trace")["thinned_stacks"] > 0
    assert time_under(waits, "ask_often") + time_under(waits, "answer") + time_under(waits, "ask_rarely") \
        == pytest.approx(time_under(waits), rel=0.2)

    assert time_under(folded("wall", "attached"), "sleeper", "sleep_for_ever") > 1.9e9

    # It lacks the tracepoints on sockets too. The first request lay unaccepted while the server was stopped.
    first, second = ask("executions", "service")["executions"]
    assert first["name"] == second["name"] == "GET /ready"
    assert first["duration_ns"] > max(0.3e9, second["duration_ns"])
