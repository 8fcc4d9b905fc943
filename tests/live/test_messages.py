"""Slips, and things that a recording cannot see, get a message that is true and a cure that works."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from background import started
from harness import PROGRAMS, ROOT, WHYSLOW, ask, build, folded, run, time_under, whyslow

TRACE = ROOT / "tests/data/format-1.trace"
PERF_DATA = ROOT / "tests/fuzz/seeds/perf/pipe"
DERIVING = [["report", TRACE, "--html"], ["export", TRACE, "--format", "folded", "-o"]]
TRACING = [["import", PERF_DATA, "-o"], ["record", "-o"], ["burst", "-o"]]


def unwrapped(text):
    return " ".join(text.split())


@pytest.mark.parametrize("content, commands", [
    (TRACE.read_bytes(), DERIVING),
    (PERF_DATA.read_bytes(), DERIVING + TRACING),
    (b"# tracer: nop\n", DERIVING + TRACING),
    (b"#!/bin/sh\necho hello\n", DERIVING + TRACING),
    (Path("/bin/true").read_bytes(), DERIVING + TRACING),
], ids=["trace", "perf", "ftrace", "script", "program"])
def test_no_output_replaces_a_recording_or_a_program(content, commands):
    Path("precious").write_bytes(content)
    for command in commands:
        program = ["--", "true"] if command[0] in ("record", "burst") else []
        assert "remove it first" in whyslow(*command, "precious", *program, status=1).stderr
        assert Path("precious").read_bytes() == content


def test_outputs_replace_their_own_kind_but_no_argument():
    for _ in range(2):
        whyslow(*DERIVING[0], "page.html")
        whyslow(*TRACING[0], "imported.trace")
    Path("app.py").write_text("print(1)\n")
    assert "command names" in whyslow("record", "-o", "app.py", "--", "python3", "./app.py", status=2).stderr
    assert Path("app.py").read_text() == "print(1)\n"


@pytest.mark.parametrize("verb", [[], ["record"]])
def test_descendant_that_lives_on_is_named_with_the_command_that_records_it(verb):
    said = whyslow(*verb, "--", "sh", "-c", f"{build('lives.c')} steady 5000 >/dev/null 2>&1 & echo $!; sleep 0.1")
    pid = int(said.stdout)
    try:
        assert f"lives (process {pid}) lives on" in unwrapped(said.stderr)
        whyslow(*re.search(r"whyslow (record -p \d+)", unwrapped(said.stderr))[1].split(), "--duration", "100ms")
        assert time_under(folded(), "serve") > 0
    finally:
        os.kill(pid, signal.SIGKILL)


def test_descendants_that_have_ended_are_not_mentioned():
    assert "warning" not in whyslow("record", "--", build("lives.c"), "children", 5).stderr


def test_missing_program_is_explained():
    sudo = {**os.environ, "SUDO_UID": "0", "SUDO_GID": "0", "PATH": "/usr/bin:/bin"}
    said = whyslow("--", "mytool", env=sudo, status=127).stderr
    assert "sudo's PATH, which is /usr/bin:/bin" in said and 'sudo env "PATH=$PATH" whyslow' in said
    Path("mytool").write_text("#!/no/such/shell\n")
    Path("mytool").chmod(0o755)
    assert "write ./mytool" in whyslow("--", "mytool", status=127).stderr
    assert "its interpreter" in whyslow("--", "./mytool", status=127).stderr


@pytest.mark.parametrize("life_s", [0.001, 0.02, 0.06])
def test_process_that_exits_as_we_attach_is_not_blamed_on_privileges(life_s):
    with started("sleep", life_s) as process:
        said = whyslow("record", "-p", process.pid, status=None).stderr
    assert re.search("no running process|exited before the recording began|wrote whyslow.trace", said), said


def test_window_that_finds_the_disk_full_promises_no_file():
    os.mkdir("small")
    script = 'mount -t tmpfs -o size=4k none small && echo > small/filler && "$0" record --last 1s -o small/t -- true'
    said = run("unshare", "--mount", "sh", "-c", script, WHYSLOW).stderr
    assert "No space left on device; the recording is lost" in said


def test_limit_on_events_is_stated_once():
    events = "cpu-clock,task-clock,page-faults,minor-faults"
    whyslow("record", "--event", events, "--", "true")
    assert "at most 4 events" in whyslow("record", "--event", f"{events},major-faults", "--", "true", status=2).stderr


def test_each_kind_of_core_counts_on_a_mocked_hybrid_processor():
    core, atom = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    for name, number, cpu in (("cpu_core", 4, core), ("cpu_atom", 10, atom)):
        Path(f"devices/{name}").mkdir(parents=True)
        Path(f"devices/{name}/type").write_text(f"{number}\n")
        Path(f"devices/{name}/cpus").write_text(f"{cpu}\n")
    mock = {"LD_PRELOAD": build("hybrid_pmu.c", "-shared", "-fPIC"), "CORE_CPU": core, "ATOM_CPU": atom,
            "ASAN_OPTIONS": "verify_asan_link_order=0"}
    for name in ("on_core", "on_atom"):
        shutil.copy(build("lives.c"), name)
    run("unshare", "--mount", "sh", "-c", 'mount --bind devices /sys/bus/event_source/devices && exec "$@"', "-",
        "env", *(f"{name}={value}" for name, value in mock.items()), WHYSLOW, "record", "-e", "cycles,r00c0,ref-cycles",
        "--", "sh", "-c", f"taskset -c {core} ./on_core steady 40; taskset -c {atom} ./on_atom steady 40")

    def count(event, thread):
        return ask("hot", "--event", event, "--thread", thread)["total_count"]

    for event in ("cycles", "r00c0"):
        assert count(event, "on_atom") == pytest.approx(count(event, "on_core"), rel=0.5)
    assert count("ref-cycles", "on_core") > 10 * count("ref-cycles", "on_atom")
    assert "cpu_atom cores cannot count ref-cycles" in unwrapped(whyslow("info").stdout)


def test_all_of_70000_open_calls_finish():
    run("go", "build", "-o", "open_calls", PROGRAMS / "open_calls.go")
    whyslow("record", "--execution", "main.handle", "--", "./open_calls")
    assert len(ask("executions")["executions"]) == 70000
