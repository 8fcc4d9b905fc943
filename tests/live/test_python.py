"""Python's own functions, locks and pauses. PYTHON names another interpreter than Debian's."""

import os
import re
import shutil
from pathlib import Path

import pytest
from background import await_ready, started
from consumers import pprof_top
from harness import PROGRAMS, ask, folded, record, run, time_under, whyslow

PYTHON = os.environ.get("PYTHON", "/usr/bin/python3")
SCENES = PROGRAMS / "scenes.py"
MS = 1_000_000


def play(scene, *options):
    return record(PYTHON, "-B", SCENES, scene, options=options)


def line_of(comment):
    return next(n for n, line in enumerate(SCENES.read_text().splitlines(), 1) if line.endswith(comment))


def finding(mechanism):
    findings = ask("report")["findings"]
    found = [finding for finding in findings if finding["mechanism"] == mechanism]
    assert found, findings
    return found[0]


def test_functions_agree_with_their_own_clocks():
    truth = play("functions")
    cpu, wall = folded("cpu"), folded()
    for function in ("plain", "through_c"):
        assert time_under(cpu, "functions", "timed", function) == pytest.approx(truth[function], rel=0.05)
    for function in ("nap", "read_late"):
        assert time_under(wall, "functions", "timed", function) == pytest.approx(truth[function], rel=0.05)
    assert ask("info")["whole_stack_share"] >= 0.98

    called = ["through_c", "Größe.__init__", "Größe.比较", "generate", "compute"]
    exact = sum(ns for frames, ns in cpu if ";".join(called) in ";".join(frames))
    assert exact >= 0.98 * time_under(cpu, "through_c")

    lines = pprof_top("wall", "-lines")
    for function in ("plain", "nap"):
        place = f"{function} {SCENES}:{line_of(f'the line of {function}')}"
        assert lines[place][1] >= 0.98 * time_under(wall, function)
    assert '"through_c"' in whyslow("export", "--format", "chrome").stdout
    assert ask("hot")["functions"][0]["function"] == "compute"
    assert "for _ in range(5000):" in whyslow("hot", "--annotate", "compute").stdout


def test_the_gil_is_a_lock_with_a_holder():
    play("gil")
    lock, = [lock for lock in ask("bottlenecks")["locks"] if lock["name"] == "the GIL"]
    assert "hog" in lock["holders"][0]["stack"] and not lock["inferred"]
    assert any("victim" in site["stack"] for site in lock["sites"])


def test_a_threading_lock_is_named_and_a_queue_is_no_lock():
    play("locks")
    found = finding("lock")
    assert found["function"] == "update" and "while holding a threading lock" in found["sentence"]
    assert all("update" in site["stack"] for lock in ask("bottlenecks")["locks"] if lock["name"] != "the GIL"
               for site in lock["sites"] if site["waited_ns"] > 20 * MS)


@pytest.mark.parametrize("scene, mechanism, function", [
    ("collect", "collection", "collect"), ("load", "loading", "load"), ("coroutines", "sleep", "blocking_handler")])
def test_a_finding_names_the_users_function(scene, mechanism, function):
    play(scene)
    found = finding(mechanism)
    assert (found["function"], found["file"]) == (function, str(SCENES))


def test_code_that_is_freed_and_replaced_keeps_its_name():
    play("churn")
    lines = [";".join(frames) for frames, _ in folded("cpu")]
    calls = [found for line in lines if (found := re.search(r"churn;(\S+?);(even|odd)\b", line))]
    assert len({call[1] for call in calls}) > 200
    for call in calls:
        assert ("even", "odd")[int(call[1].removeprefix("made_")) % 2] == call[2]


def test_deep_recursion():
    play("recursion")
    stacks = [(frames, ns) for frames, ns in folded("cpu") if "compute" in frames]
    for caller, depth in (("deep", 901), ("deep_through_c", 101)):
        assert {frames.count("dive") for frames, _ in stacks if caller in frames} == {depth}
        assert time_under(stacks, caller) > 80 * MS
    cut = [(frames, ns) for frames, ns in stacks if frames.count("dive") > 1000]
    assert time_under(cut, "[truncated]") == time_under(cut) > 80 * MS


def test_brief_processes_and_forked_workers():
    play("brief")
    stacks = folded("cpu")
    assert time_under(stacks, "brief", "worker", "compute") == pytest.approx(200 * MS, rel=0.1)
    assert time_under(stacks, "short") > 100 * MS


def test_attaching_shows_sleepers_and_native_callees():
    with started(PYTHON, SCENES, "forever") as process:
        await_ready(process)
        whyslow("record", "-p", process.pid, "--duration", "300ms")
    assert time_under(folded(), "Thread.run", "sleeper") > 250 * MS
    cpu = folded("cpu")
    assert time_under(cpu, "squeeze", "deflate") > 0.9 * time_under(cpu)


def test_libpython():
    library = max(Path("/usr/lib/x86_64-linux-gnu").glob("libpython3.*.so"))
    run("gcc", "-xc", "-", "-xnone", library, "-o", "host",
        input="int Py_BytesMain(int, char **); int main(int n, char **words) { return Py_BytesMain(n, words); }")
    record("./host", "-B", SCENES, "plain")
    assert time_under(folded("cpu"), "main", "plain", "compute") > 200 * MS


def test_an_unknown_version_gets_native_frames_and_a_caveat():
    home = run(PYTHON, "-c", "import sys; print(sys.prefix)").stdout.strip()
    program = Path(shutil.copy(PYTHON, "python3"))
    address = int(re.search(r"(\w+) R Py_Version", run("nm", "-D", program).stdout)[1], 16)
    for offset, start, size in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", program).stdout):
        if 0 <= address - int(start, 16) < int(size, 16):
            with program.open("r+b") as file:
                file.seek(address - int(start, 16) + int(offset, 16) + 2)
                file.write(b"\x63")
    record("env", f"PYTHONHOME={home}", program.resolve(), "-S", "-c", "def f(): sum(range(5_000_000))\nf()")
    assert "have no Python functions" in " ".join(ask("info")["limitations"])
    assert not time_under(folded(), "f")
