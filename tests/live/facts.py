"""A trace's threads, objects and events, as the recorder wrote them."""

import json
from types import SimpleNamespace

from harness import WHYSLOW, run

SLEEPING, DEAD = 3, 7
CERTAIN, HAS_TIMEOUT, ABSOLUTE, ONLY_SLEEPS = 1, 2, 4, 8
NAGLE, WINDOW_CLOSED, ACCEPT_QUEUE_FULL = 1, 2, 8
LISTENING, ACCEPTED, CONNECTED = 1, 2, 4


def dump(trace):
    return run(WHYSLOW.parent / "tests/dump_facts", trace).stdout


class Facts:
    def __init__(self, trace="whyslow.trace"):
        lines = [SimpleNamespace(kind_of_line=line.pop("is"), **line)
                 for line in map(json.loads, dump(trace).splitlines())]
        self.lines = lines
        self.threads, self.objects = self.all("thread"), self.all("object")
        self.waits = []
        latest = {}
        for event in lines[len(self.threads) + len(self.objects):]:
            wait = latest.get(event.thread)
            if event.kind_of_line in ("switch", "present") and SLEEPING <= event.detail < DEAD:
                latest[event.thread] = SimpleNamespace(
                    thread=self.threads[event.thread], time=event.time, syscall=event.syscall, length=None,
                    object=self.objects[event.count], holder=None, terms=0, timeout=0, ender=None, socket_state=0)
                self.waits.append(latest[event.thread])
            elif event.kind_of_line == "terms":
                assert event.time == wait.time
                wait.holder = self.threads[event.other] if event.other else wait.holder
                wait.terms |= event.detail
                wait.timeout = event.value or wait.timeout
            elif event.kind_of_line == "socket":
                wait.socket_state |= event.detail
            elif event.kind_of_line == "wake" and wait and wait.length is None:
                wait.ender, wait.length = self.objects[event.count], event.time - wait.time

    def all(self, kind, thread=None):
        return [line for line in self.lines
                if line.kind_of_line == kind and (not thread or self.threads[line.thread].name == thread)]

    def waits_of(self, thread, *syscalls):
        """Leaves out the moments for which a syscall may stop inside the kernel, on its way to the real wait."""
        return [wait for wait in self.waits if wait.thread.name == thread and wait.syscall in syscalls
                and (wait.length is None or wait.length > 2e6)]
