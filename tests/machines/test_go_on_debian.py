"""Follows goroutines on Debian's own kernel, whose verifier is stricter, and which plants each probe apart."""

from guest import run_in_guest
from harness import PROGRAMS, folded, run, time_under

SCRIPT = """
ip link set lo up
G_MESSAGES_DEBUG=all whyslow record -F 200 -o jobs --goroutines -- go_timed jobs 2>&1 | tail -n 15
"""


def test_goroutines_on_debians_kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = tmp_path / "go_timed"
    run("go", "build", "-o", program, "go_timed.go", "go_timed_c.go", cwd=PROGRAMS)
    messages = run_in_guest(SCRIPT, [program])
    assert "whyslow: wrote" in messages, messages
    assert time_under(folded("wait", "jobs"), "main.job", "main.lookUp") > 100e6
