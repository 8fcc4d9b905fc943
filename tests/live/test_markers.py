"""Markers, against the times that programs measure of their own calls."""

import os
import shutil
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import PROGRAMS, WHYSLOW, ask, build, folded, run, time_under, whyslow

NAP_NS = 2_000_000
CALLS = 20


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    return build("marked.c", "-fstack-protector-strong", output=tmp_path_factory.mktemp("marked") / "marked")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Anything may call an exported function, so its probes cannot move to its callers."""
    return build("marked.c", "-fstack-protector-strong", "-rdynamic",
                 output=tmp_path_factory.mktemp("exported") / "marked")


def mark(function, *command, **options):
    return whyslow("record", "--execution", function, "--", *command, **options)


def executions():
    return sorted(ask("executions")["executions"], key=lambda execution: execution["start_ns"])


def durations():
    return [execution["duration_ns"] for execution in executions()]


def assert_matches(done):
    """Each execution holds its sleep, and lies within the time that its caller measured."""
    found, truth = sorted(durations()), sorted(int(line) for line in done.stdout.split())
    assert len(found) == len(truth), done.stderr
    assert all(NAP_NS <= inner <= outer for inner, outer in zip(found, truth)), (found, truth)


@contextmanager
def running(*command):
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


def is_probed(pid, program):
    """A breakpoint makes a private copy of a page of code."""
    mappings = Path(f"/proc/{pid}/smaps").read_text().split("VmFlags")
    code = next(text for text in mappings if " r-xp " in text and str(program) in text)
    return int(code.split("Anonymous:")[1].split()[0]) > 0


@pytest.mark.parametrize("function", ["plain", "recursive", "direct_tail", "plt_tail", "indirect_tail", "ping",
                                      "guarded", "with_cold", "cloned", "chosen"])
@pytest.mark.parametrize("linked", ["marked", "exported"])
def test_each_call_is_one_execution(request, linked, function):
    done = mark(function, request.getfixturevalue(linked), function)
    assert_matches(done)
    assert "warning" not in done.stderr


@pytest.mark.parametrize("flags", [["-pie"], ["-fno-pie", "-no-pie"]])
def test_calls_that_bypass_the_direct_callers_count(flags):
    program = build("marked.c", *flags)
    for function in ["in_table", "loaded", "jumped_to"]:
        assert_matches(mark(function, program, function))


def test_recursion_is_marked_at_its_outer_calls(marked):
    assert "warning" not in mark("tree", marked, "tree").stderr
    assert len(durations()) == CALLS


def test_probed_recursion_warns_and_keeps_its_stacks(exported):
    assert "recursive, and the probes" in mark("tree", exported, "tree").stderr
    assert len(durations()) == CALLS
    stacks = folded("cpu")
    assert time_under(stacks, "[truncated]") < 0.02 * time_under(stacks, "tree")


def test_callers_through_pointers_are_learnt(marked):
    mark("pointed_tail", "sh", "-c", f"for i in $(seq 20); do {marked} pointed_tail; done")
    assert min(durations()) >= NAP_NS


def test_longjmp_abandons_a_call(marked):
    mark("jumping", marked, "jumping")
    assert len(durations()) == CALLS * 3 // 4


@pytest.mark.parametrize("function", ["shop::Till::ring", "ring", "shop::weigh"])
def test_overloads_templates_and_exceptions(function):
    assert_matches(mark(function, build("marked.cpp")))


def test_goroutines_in_a_stripped_program():
    run("go", "build", "-ldflags=-s", "-o", "marked", PROGRAMS / "marked.go")
    assert_matches(mark("main.handle", "./marked"))


def test_rust_panics():
    run("rustc", "-O", PROGRAMS / "marked.rs")
    assert_matches(mark("marked::handle", "./marked"))


def test_forked_children(marked):
    assert_matches(mark("plain", marked, "fork"))


def test_program_started_by_a_script(marked):
    Path("start").write_text(f"#!/bin/sh\n{marked} plain\ntrue\n")
    os.chmod("start", 0o755)
    assert_matches(mark("plain", "./start"))


def test_linked_library():
    build("marked.c", "-shared", "-fPIC", output="libmarked.so")
    assert_matches(mark("plt_tail", build("marked_host.c", "-DLINKED", "-L.", "-lmarked", "-Wl,-rpath,$ORIGIN")))


def test_system_library(marked):
    assert_matches(mark("usleep", marked, "plain"))


def test_plugin_is_found_late_or_named_early():
    environment = {**os.environ, "PLUGIN": str(build("marked.c", "-shared", "-fPIC", output="secret.so"))}
    host = build("marked_host.c")
    assert "first executions may be missing" in mark("plain", host, env=environment).stderr
    assert min(durations()) >= NAP_NS
    mark("./secret.so:plain", host, env=environment)
    assert len(durations()) == 800


def test_mount_namespace(marked):
    os.mkdir("hidden")
    script = 'mount -t tmpfs none hidden && cp "$PROGRAM" hidden/copy && timeout 2 hidden/copy forever; true'
    mark("plain", "unshare", "-m", "sh", "-c", script, env={**os.environ, "PROGRAM": str(marked)})
    assert min(durations()) >= NAP_NS


def test_usdt_keys_cross_threads_and_semaphores_are_set(marked):
    whyslow("record", "--begin", "usdt:app:begin", "--end", "usdt:app:end", "--", marked, "usdt")
    found = executions()
    ends = [execution["start_ns"] + execution["duration_ns"] for execution in found]
    assert len(found) == CALLS
    assert all(later - earlier >= NAP_NS for earlier, later in zip(ends, ends[1:]))


def test_syscalls(marked):
    points = ["--begin", "syscall:getppid", "--end", "syscall:getpgid"]
    assert_matches(whyslow("record", *points, "--", marked, "syscalls"))


def test_one_point_as_begin_and_end(marked):
    whyslow("record", "--begin", "recursive", "--end", "recursive", "--", marked, "recursive")
    assert len(durations()) == CALLS - 1 and statistics.median(durations()) >= 2 * NAP_NS


def test_attaching_leaves_other_processes_of_the_program_alone(marked):
    with running(marked, "forever") as target, running(marked, "forever") as stranger:
        with subprocess.Popen([WHYSLOW, "record", "--execution", "plain", "-p", str(target.pid), "--duration", "1s"]) \
                as recorder:
            seen = set()
            while recorder.poll() is None:
                seen |= {process.pid for process in (target, stranger) if is_probed(process.pid, marked)}
                time.sleep(0.02)
    assert seen == {target.pid}
    assert {execution["tid"] for execution in executions()} == {target.pid}


def test_killed_recorder_leaves_no_breakpoint(marked):
    program = Path(shutil.copy(marked, Path.cwd()))

    def code_of(pid):
        line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if " r-xp " in line)
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        with open(f"/proc/{pid}/mem", "rb") as memory:
            return os.pread(memory.fileno(), end - start, start)

    with running(program, "forever") as target:
        original = code_of(target.pid)
        with subprocess.Popen([WHYSLOW, "record", "--execution", "plain", "-p", str(target.pid)]) as recorder:
            while code_of(target.pid) == original and recorder.poll() is None:
                time.sleep(0.02)
            recorder.kill()
        assert recorder.returncode == -9
        deadline = time.monotonic() + 20
        while code_of(target.pid) != original:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        assert target.poll() is None


@pytest.mark.parametrize("flags, words", [
    (["--execution", "recursiv"], "Did you mean recursive"),
    (["--execution", "always_inlined"], "inlined every call"),
    (["--execution", "usdt:app:begin"], "use --begin and --end"),
    (["--begin", "usdt:app:began", "--end", "plain"], "Did you mean app:begin"),
    (["--begin", "usdt:app", "--end", "plain"], "usdt:PROVIDER:NAME"),
    (["--begin", "syscall:raed", "--end", "plain"], "read"),
])
def test_refusals_come_before_the_program_runs(marked, flags, words):
    done = whyslow("record", *flags, "--", marked, "plain", status=None)
    assert done.returncode and words in done.stderr
    assert not done.stdout and not Path("whyslow.trace").exists()


@pytest.mark.parametrize("function, command, words", [
    ("empty", ["hot"], "distort the run"),
    ("sometimes_inlined", ["sometimes_inlined"], "inlined copies"),
])
def test_warnings_are_given_and_stored(exported, function, command, words):
    assert words in mark(function, exported, *command).stderr
    assert words in " ".join(whyslow("info").stdout.split())


def test_name_that_never_appears(marked):
    done = mark("recursiv", "sh", "-c", f"{marked} plain; true")
    assert "never appeared" in done.stderr and "Did you mean recursive" in done.stderr
