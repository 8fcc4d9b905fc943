"""The recorder keeps the facts that a diagnosis rests on: what a sample was doing, counts, and a socket's state."""

from collections import Counter
from functools import cache
from pathlib import Path

from facts import ACCEPT_QUEUE_FULL, NAGLE, WINDOW_CLOSED, Facts
from harness import ask, build, record

FRAME_ATOMIC = 2
READS, WRITES, PAGE_FAULTS = range(3)


@cache
def program():
    return build("habits.c")


def play(*scenes):
    record(program(), *scenes, options=["-F", "4999"])
    return Facts()


def usage(facts, thread, kind):
    events = [event for event in facts.all("usage", thread) if event.detail == kind]
    return sum(event.count for event in events), sum(event.value for event in events)


def test_samples_and_counts_say_what_a_thread_does():
    facts = play("atomics", "writes", "faults")
    samples = [sample for sample in facts.all("sample", "atomics") if sample.frame_flags & FRAME_ATOMIC]
    used = {(memory.kind, memory.name, memory.offset, memory.size)
            for memory in (facts.objects[sample.value] for sample in samples)}
    assert used == {("memory", "counters", 24, 128), ("memory", "total", 0, 8)}

    files = Counter(facts.objects[sample.value].name for sample in facts.all("sample", "writes")
                    if sample.syscall == "write")
    assert list(files) == [str(Path("out.csv").resolve())]
    assert usage(facts, "writes", WRITES) == (200000, 600000) and usage(facts, "writes", READS) == (0, 0)
    assert 2000 <= usage(facts, "faults", PAGE_FAULTS)[0] < 2100


def test_threads_have_their_commands_settings_and_earlier_names():
    facts = play("humble")
    main, humble, child = (thread for thread in facts.threads if not thread.flags)
    assert main.command == humble.command == f"{program()} humble" and child.command == "sleep 0"
    assert main.nice < 19 and (humble.nice, humble.allowed_cpus) == (child.nice, child.allowed_cpus) == (19, 1)
    assert [(event.name, facts.threads[event.thread].name, event.detail) for event in facts.all("rename")] == [
        ("habits", "humble", 0), ("humble", "sleep", 1)]


def test_a_long_wait_has_the_state_of_its_socket():
    facts = play("nagle", "no_delay", "window", "backlog")
    states = {scene: facts.waits_of(scene, "read", "write", "connect")[-1].socket_state
              for scene in ("nagle", "no_delay", "window", "backlog")}
    assert states["nagle"] & NAGLE and not states["no_delay"] & NAGLE
    assert states["window"] & WINDOW_CLOSED and states["backlog"] & ACCEPT_QUEUE_FULL


def test_a_worker_of_io_uring_is_part_of_the_target():
    facts = play("ring")
    (worker,) = (thread for thread in facts.threads if thread.name.startswith("iou-wrk"))
    assert not worker.flags and facts.all("sample", worker.name)


def test_a_32_bit_program_has_its_own_syscalls_and_a_caveat():
    record(build("narrow.c", "-m32", "-nostdlib", "-static", "-fno-stack-protector"))
    sleep, poll = Facts().waits_of("narrow", "nanosleep", "poll")
    assert (sleep.syscall, poll.syscall, poll.object.kind, poll.timeout) == ("nanosleep", "poll", "pipe", 20e6)
    assert any("32-bit" in caveat for caveat in ask("report")["caveats"])
