"""Names of functions, threads and files cannot steer the terminal, in any output."""

import re
from pathlib import Path

from harness import PROGRAMS, build, whyslow

ESCAPE, SHOWN = "\x1b[2J\x07", r"\x1b[2J\x07"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
TRACE = f"run{ESCAPE}\u202e.trace"


def assert_inert(*words, status=0):
    """A name must be shown, with its escapes spelled out."""
    done = whyslow(*words, status=status, text=False)
    printed = (done.stdout + done.stderr).decode()
    assert not CONTROL.search(printed), words
    assert SHOWN in printed.replace("\\\\", "\\"), words


def build_hostile_program():
    source = Path.cwd() / f"source{ESCAPE}.c"
    source.write_text((PROGRAMS / "escapes.c").read_text().replace("/* PLACE */", f"/* {ESCAPE} */"))
    program = build(source, output=f"program{ESCAPE}")
    program.write_bytes(program.read_bytes().replace(b"PLACE", ESCAPE.encode()))
    return program


def test_recording_and_analyses():
    program = build_hostile_program()
    assert_inert("-o", TRACE, "--execution", "handle", "--label", f"a={ESCAPE}", "--", program, ESCAPE)
    analyses = [["report"], ["info"], ["bottlenecks"], ["executions"], ["path"], ["compare"], ["hot"],
                ["hot", "--annotate", f"work_{SHOWN}_"], ["hot", "--annotate", f"work_{ESCAPE}_"]]
    if not whyslow("latency", "--help", status=None).returncode:
        analyses += [["latency"], ["latency", "--function", f"work_{ESCAPE}_"]]
    for words in analyses:
        assert_inert(*words, TRACE)
        assert_inert(*words, TRACE, "--json")
    for name in ("folded", "chrome"):
        assert_inert("export", "--format", name, TRACE)
    assert_inert("report", "--thread", ESCAPE, TRACE)
    assert_inert("report", "--thread", f"no{ESCAPE}", TRACE, status=1)
    assert_inert("report", f"missing{ESCAPE}", status=1)
    assert_inert("report", f"--{ESCAPE}", status=2)
    assert_inert(ESCAPE, status=2)


def test_bursts():
    assert_inert("burst", "-o", TRACE, "--period", "2ms", "--", build_hostile_program())
    assert_inert("edges", TRACE)


def test_import():
    Path("text").write_text(f"a-1 [0] 1.0: sched_switch: a:1 [120] S ==> {ESCAPE}:2 [120]\n"
                            f"b-2 [0] 2.0: sched_switch: {ESCAPE}:2 [120] S ==> a:1 [120]\n")
    assert_inert("import", "text", "-o", TRACE)
    assert_inert("info", TRACE)
