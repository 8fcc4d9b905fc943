"""The recorder says what each wait was for, who held it, and how long it was allowed to last."""

import re
import subprocess
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from facts import ABSOLUTE, ACCEPTED, CERTAIN, CONNECTED, HAS_TIMEOUT, LISTENING, ONLY_SLEEPS, Facts, dump
from harness import ask, build, record, whyslow


@cache
def program():
    return build("waits.c")


def play(*scenes, through=()):
    record(*through, program(), *scenes)
    return Facts()


@contextmanager
def stuck(scene, sleepers):
    """Runs a scene that never ends, until that many of its threads sleep."""
    with subprocess.Popen([program(), scene]) as process:
        def states():
            files = Path(f"/proc/{process.pid}/task").glob("*/stat")
            return [file.read_text().rpartition(") ")[2][0] for file in files]
        try:
            while states() != ["S"] * sleepers:
                time.sleep(0.02)
            time.sleep(0.1)
            yield process.pid
        finally:
            process.kill()


def attach(scene, sleepers):
    with stuck(scene, sleepers) as pid:
        whyslow("record", "-p", pid, "--duration", "50ms")
    return Facts()


@pytest.mark.parametrize("through", [(), ("unshare", "--pid", "--fork")], ids=["plain", "in_a_pid_namespace"])
def test_a_global_mutex_has_its_name_and_its_holder(through):
    facts = play("mutex", through=through)
    (wait,) = facts.waits_of("taker", "futex")
    assert (wait.object.kind, wait.object.name, wait.object.offset, wait.object.size) == ("futex", "ledger", 8, 48)
    assert wait.object.pid == wait.thread.pid
    assert wait.holder.name == "mutex" and not wait.terms & CERTAIN
    (join,) = facts.waits_of("mutex", "futex")
    assert join.object.kind == "task" and facts.threads[join.object.thread] is wait.thread


def test_other_locks_name_their_holders():
    facts = play("inheriting", "rwlock", "file_locks")
    (wait,) = facts.waits_of("taker", "futex")
    assert (wait.object.name, wait.holder.name, wait.terms) == ("urgent_lock", "inheriting", CERTAIN)
    for waiter in "reader", "writer":
        wait = facts.waits_of(waiter, "futex")[0]
        assert (wait.object.name, wait.holder.name) == ("index_lock", "rwlock")

    waits = facts.waits_of("locker", "fcntl", "flock")
    assert [wait.syscall for wait in waits] == ["fcntl", "flock"] and waits[0].object is waits[1].object
    for wait in waits:
        assert (wait.object.kind, wait.object.name) == ("file", str(Path("the lock").resolve()))
        assert wait.holder.name == "locker" and wait.holder is not wait.thread and wait.terms == CERTAIN


def test_a_shared_futex_is_one_object_at_any_address():
    facts = play("shared")
    (theirs,), (ours,) = facts.waits_of("sharer", "futex"), facts.waits_of("shared", "futex")
    assert theirs.object is ours.object
    assert (ours.object.kind, ours.object.pid, ours.object.id) == ("futex", 0, 4096 + 64)


def test_children_and_semaphores():
    facts = play("file_locks", "spawn", "semaphores")
    for wait in facts.waits_of("file_locks", "waitid"):
        assert facts.threads[wait.object.thread].name == "locker"
    spawning, waiting = facts.waits_of("spawn", "vfork", "wait4")
    assert facts.threads[spawning.object.thread].command == "sleep 0.06"
    assert (waiting.object.kind, waiting.object.thread) == ("task", 0)
    (wait,) = facts.waits_of("semaphores", "semtimedop")
    assert (wait.object.kind, wait.object.offset, wait.timeout) == ("semaphore", 2, 20e6)


@pytest.mark.parametrize("scene, address", [("tcp", r"127\.0\.0\.1:\d+"), ("local", r"the\.socket")])
def test_a_connection_has_both_ends(scene, address):
    facts = play(scene)
    listener, server = (wait.object for wait in facts.waits_of("server", "accept", "read"))
    (wait,) = facts.waits_of(scene, "read")
    client = wait.object
    assert (listener.flags, server.flags, client.flags) == (LISTENING, ACCEPTED, CONNECTED)
    assert re.fullmatch(address, listener.name) and listener.name == server.name == client.peer_name
    assert client.name == server.peer_name
    assert facts.objects[client.peer] is server and facts.objects[server.peer] is client
    assert wait.terms == HAS_TIMEOUT and wait.timeout == pytest.approx(7e9, rel=0.01)


def test_an_end_on_which_nobody_waits_is_still_a_peer():
    facts = play("unanswered")
    (client,) = [socket for socket in facts.objects if socket.kind == "socket" and socket.flags == CONNECTED]
    assert facts.objects[client.peer].flags == ACCEPTED


def test_a_datagram_client_has_the_peer_to_which_it_sent():
    server, client = (wait.object for wait in play("datagram").waits_of("datagram", "poll"))
    assert (server.flags, client.flags) == (0, CONNECTED)
    assert server.name.startswith("127.0.0.1:") and client.peer_name == server.name


def test_a_poll_has_its_only_descriptor_or_the_one_that_ended_it():
    facts = play("polls", "unanswered")
    waits = facts.waits_of("polls", "poll", "select", "pselect6", "epoll_wait")
    assert [(wait.object.kind, wait.timeout, wait.ender.kind) for wait in waits] == [
        ("pipe", 11e6, "none"), ("none", 12e6, "none"), ("other", 13e6, "none"), ("pipe", 14e6, "none"),
        ("none", 0, "other"), ("none", 0, "pipe")]
    assert waits[0].object is waits[3].object is waits[5].ender
    assert waits[2].object is waits[4].ender and waits[2].object.name == "eventfd"
    assert [bool(wait.terms & ONLY_SLEEPS) for wait in waits] == [False, True, False, False, False, False]

    timed_out, answered, idle = facts.waits_of("unanswered", "poll")
    assert timed_out.ender.flags == CONNECTED and answered.ender is timed_out.ender and idle.ender.kind == "none"


def test_timeouts_and_deadlines():
    sleep, *deadlines = play("deadlines").waits_of("deadlines", "clock_nanosleep", "futex")
    assert (sleep.terms, sleep.timeout) == (HAS_TIMEOUT, 15e6) and len(deadlines) == 2
    for wait in deadlines:
        assert wait.terms == HAS_TIMEOUT | ABSOLUTE and 0 < wait.timeout <= min(40e6, wait.length) + 1e6


def test_a_reused_descriptor_and_inode_are_another_object():
    waits = play("reuse").waits_of("reuse", "poll")
    assert [(wait.object.kind, Path(wait.object.name).name) for wait in waits] == [
        ("pipe", "fifo a"), ("pipe", "fifo b"), ("pipe", "fifo c")]


def test_a_deadlock_that_formed_before_attaching_has_its_holders():
    facts = attach("deadlock", sleepers=3)
    waits = {wait.thread.name: (wait.object.name, wait.holder and wait.holder.name) for wait in facts.waits}
    assert waits == {"deadlock": ("second_lock", "backwards"), "backwards": ("first_lock", "deadlock"),
                     "waits": ("", None)}
    assert facts.threads[facts.waits_of("waits", "futex")[0].object.thread].name == "deadlock"


@pytest.mark.parametrize("scene, waiter, holder", [
    ("own_pipe", "own_pipe", "own_pipe"), ("unread_pipe", "talker", "waits"), ("shared_pipe", "shared_pipe", None)])
def test_a_pipe_has_a_holder_only_if_one_process_has_its_other_end(scene, waiter, holder):
    (wait,) = attach(scene, sleepers=2).waits_of(waiter, "read", "write")
    assert wait.object.kind == "pipe" and (wait.holder and wait.holder.name) == holder


def test_a_pipe_has_its_holder_when_the_waiter_is_killed():
    whyslow("record", "--", "timeout", "0.3", program(), "own_pipe", status=None)
    (wait,) = Facts().waits_of("own_pipe", "read")
    assert wait.holder is wait.thread and wait.terms == CERTAIN


def test_a_flood_of_one_kind_is_cut_off_and_leaves_room_for_others():
    record(program(), "flood")
    objects = re.findall(r'"is":"object","kind":"(\w+)"', dump("whyslow.trace"))
    assert objects.count("futex") == 100000 and objects[-3:] == ["pipe"] * 3
    assert any("100000 of a kind" in caveat for caveat in ask("report")["caveats"])
