"""Code keeps its names however a process comes by it, and an idle target's samples survive the timers' moves."""

import os
import shutil

import pytest
from harness import ask, build, folded, record, run, time_under

FEW_SAMPLES_NS = 3e6


def modules_of_work():
    assert time_under(folded("cpu"), "work") > FEW_SAMPLES_NS
    return {os.path.basename(row["module"]) for row in ask("hot")["functions"] if row["function"] == "work"}


# Without separate code, the kernel chooses where the executable part goes.
@pytest.mark.parametrize("layout", ["separate-code", "noseparate-code"])
def test_library_among_thousands_of_mappings(layout):
    library = build("mapper.c", "-shared", "-fPIC", f"-Wl,-z,{layout}", output="libwork.so")
    record(build("mapper.c"), "library", library)
    assert modules_of_work() == {"libwork.so"}


def test_exec_from_a_second_thread():
    program = build("mapper.c")
    record(program, "thread", os.path.abspath(shutil.copy(program, "second")))
    assert modules_of_work() == {"second"}


def test_program_in_a_file_in_memory():
    record(build("mapper.c"), "memory")
    assert modules_of_work() == {"memfd:copy"}


def test_program_under_an_overlay():
    for folder in ("lower", "other", "merged"):
        os.mkdir(folder)
    build("mapper.c", output="lower/layered")
    mount = "mount -t overlay overlay -o lowerdir=lower:other merged"
    if run("unshare", "--mount", *mount.split(), status=None).returncode:
        pytest.skip("no overlay can be mounted here")
    record("unshare", "--mount", "sh", "-c", f"{mount} && merged/layered idle 0")
    assert modules_of_work() == {"layered"}


def test_work_after_an_idle_spell_is_sampled_once():
    record(build("mapper.c"), "idle", 2300)
    info = ask("info")
    assert time_under(folded("cpu"), "work") == pytest.approx(0.3e9, rel=0.25)
    assert ask("hot")["samples"] * info["sample_period_ns"] == pytest.approx(0.3e9, rel=0.25)
