"""Input past each stated limit is refused by name, within a gibibyte of address space."""

from pathlib import Path

import pytest
from harness import WHYSLOW, run, whyslow
from oversized import (CASES, EVENT_CHUNK, EVENTS, MARKER, STRING, UNDER_CAP, chunk, event, frame, record, stack_chain,
                       trace)

pytestmark = pytest.mark.unprivileged

# AddressSanitizer reserves terabytes of address space.
IS_SANITIZED = "libasan" in run("ldd", WHYSLOW).stdout


@pytest.mark.parametrize("name", CASES)
def test_refusal(name):
    words, make, message = CASES[name]
    Path("input").write_bytes(make())
    done = run(*([] if IS_SANITIZED else UNDER_CAP), WHYSLOW, *words, "input", status=2 if name == "filter" else 1)
    assert message in done.stderr


def test_input_at_the_limits_is_read():
    Path("input").write_bytes(trace(record(STRING, b"x" * 16384) + frame(1, 256) + stack_chain(4095, 1)))
    assert "Recording" in whyslow("info", "input").stdout


def test_running_out_of_memory_is_an_error(monkeypatch):
    markers = chunk(EVENT_CHUNK, record(EVENTS, event(MARKER, thread=1) * 4_000_000))
    Path("input").write_bytes(trace(more=[markers], padding=1 << 20))
    monkeypatch.setenv("ASAN_OPTIONS", "allocator_may_return_null=1:max_allocation_size_mb=100")
    cap = [] if IS_SANITIZED else ["prlimit", f"--as={200 << 20}"]
    assert "whyslow: out of memory" in run(*cap, WHYSLOW, "report", "input", status=1).stderr
