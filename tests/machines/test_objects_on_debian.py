"""Debian's kernel lays out locks, files and signals otherwise than newer ones, and has fewer ways to read them."""

from facts import ACCEPT_QUEUE_FULL, CERTAIN, CONNECTED, Facts
from guest import run_in_guest
from harness import build

# The emulator is slow, so locks are held for longer.
FLAGS = ["-DHOLD_US=500000"]
SCRIPT = """
ip link set lo up
whyslow record -F 100 -o launched --syscalls -- sh -c 'waits mutex shared file_locks tcp polls; habits backlog'
sh -c 'waits deadlock & waits own_pipe' &
sleep 2
whyslow record -F 100 -o attached -p $! --duration 100ms
"""


def test_waits_have_their_objects_on_debians_kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    messages = run_in_guest(SCRIPT, [build("waits.c", *FLAGS), build("habits.c")])
    assert messages.count("whyslow: wrote") == 2 and "lacks" not in messages, messages

    facts = Facts("launched")
    wait = facts.waits_of("taker", "futex")[0]
    assert (wait.object.name, wait.holder.name) == ("ledger", "mutex")
    assert facts.waits_of("sharer", "futex")[0].object is facts.waits_of("shared", "futex")[0].object
    assert {(wait.syscall, wait.object.name, wait.holder.name, wait.terms)
            for wait in facts.waits_of("locker", "fcntl", "flock")} == {
        ("fcntl", "/out/the lock", "locker", CERTAIN), ("flock", "/out/the lock", "locker", CERTAIN)}
    client = facts.waits_of("tcp", "read")[0].object
    assert client.flags == CONNECTED and facts.objects[client.peer].name == client.peer_name
    assert [wait.ender.kind for wait in facts.waits_of("polls", "poll", "epoll_wait")][-2:] == ["other", "pipe"]
    assert facts.waits_of("backlog", "connect")[-1].socket_state & ACCEPT_QUEUE_FULL

    holders = {wait.thread.name: wait.holder.name for wait in Facts("attached").waits if wait.holder}
    assert holders == {"deadlock": "backwards", "backwards": "deadlock", "own_pipe": "own_pipe"}
