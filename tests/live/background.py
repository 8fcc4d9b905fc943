"""Processes that run beside a test. Each has its own process group, and none outlives the test."""

import contextlib
import os
import signal
import subprocess
import time

from harness import WATCHDOG_S


@contextlib.contextmanager
def started(*command, **options):
    process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE, text=True, start_new_session=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate(timeout=WATCHDOG_S)


def await_ready(process):
    assert process.stdout.readline() == "ready\n", process.stderr.read()


def wait_until(condition):
    deadline = time.monotonic() + WATCHDOG_S / 4
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
