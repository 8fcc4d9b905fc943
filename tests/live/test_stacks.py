"""Recorded stacks are whole and rightly named, however the program was built and wherever it stands."""

import os
import re
from pathlib import Path

import pytest
from harness import PROGRAMS, build, folded, record, run, time_under

MS = 1_000_000


def is_whole(frames):
    return "[truncated]" not in frames


def holds_in_order(frames, path):
    rest = iter(frames)
    return all(function in rest for function in path)


def assert_reached_by(stacks, *path):
    """Nearly all the time under the path's last function is in whole stacks that hold the entire path."""
    total = time_under(stacks, path[-1])
    good = sum(ns for frames, ns in stacks if is_whole(frames) and holds_in_order(frames, path))
    assert total > 10 * MS and good >= 0.95 * total, sorted(stacks, key=lambda stack: -stack[1])[:8]


def record_odd(*arguments):
    truth = record(build("odd_stacks.c"), *arguments)
    return folded(), truth


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static"])
def test_every_linker_gives_the_same_stacks(linker, kind):
    record(build("layers.c", f"-fuse-ld={linker}", kind))
    stacks = folded()
    assert_reached_by(stacks, "_start", "main", "collect", "await_result", "pthread_cond_wait")
    assert_reached_by(stacks, "worker", "prepare", "crunch")


@pytest.mark.parametrize("flags", ["-gz", "-gsplit-dwarf", "-gdwarf-4", "-fno-asynchronous-unwind-tables"])
def test_kinds_of_debug_information(flags):
    record(build("layers.c", flags))
    assert_reached_by(folded(), "main", "collect", "await_result", "pthread_cond_wait")


def test_stripped_program_is_named_by_function_starts():
    program = build("layers.c")
    start = int(re.search(r"(\w+) t collect", run("nm", program).stdout)[1], 16)
    run("strip", program)
    record(program)
    assert_reached_by(folded(), "__libc_start_main", f"layers+{start:#x}", "pthread_cond_wait")


@pytest.mark.parametrize("kind", ["signal", "alternate"])
def test_signal_handler_leads_back_to_main(kind):
    assert_reached_by(record_odd(kind)[0], "main", "be_interrupted", "raise", "handler", "work")


def test_vdso_leads_back_to_main():
    stacks, _ = record_odd("vdso")
    assert_reached_by(stacks, "main", "read_clock", "clock_gettime")
    assert time_under(stacks, "read_clock") > 100 * MS


def test_vfork_unwinds():
    assert_reached_by(record_odd("vfork")[0], "main", "spawn", "vfork")


def test_coroutine_stack_is_whole():
    assert_reached_by(record_odd("context")[0], "coroutine", "work")


def test_coroutines_of_libraries_are_whole():
    program = build("coroutines.c")
    ways = ["zero", "filler", "function", "assembly", "call"]
    record("sh", "-c", f'for way in {" ".join(ways)}; do {program} $way; done')
    assert_reached_by(folded("cpu"), "entry", "work")


@pytest.mark.parametrize("flags", ["-pie", "-static"])
def test_musl_stacks_are_whole(flags):
    run("musl-gcc", "-O2", "-g", "-D_GNU_SOURCE", flags, PROGRAMS / "layers.c", "-o", "layers")
    record("./layers")
    stacks = folded()
    assert_reached_by(stacks, "_start", "main", "collect", "await_result")
    assert_reached_by(stacks, "worker", "prepare", "crunch")
    assert not time_under(folded("wait"), "await_result", "memset")


def test_thousand_frames_are_whole():
    assert_reached_by(record_odd("deep", 1000)[0], "main", *["descend"] * 1000, "work")


def test_frame_of_48_kib_is_crossed():
    assert_reached_by(record_odd("wide", 48 << 10)[0], "main", "hold_array", "work")


@pytest.mark.parametrize("arguments", [("deep", 20000), ("wide", 128 << 10), ("wide", 1 << 20)])
def test_stack_past_the_limits_is_whole_or_marked(arguments):
    stacks = [frames for frames, _ in record_odd(*arguments)[0] if "work" in frames]
    assert stacks
    assert all(("main" in frames) == is_whole(frames) for frames in stacks)


def test_many_distinct_stacks_are_kept_apart():
    depth = 16
    record(build("odd_stacks.c"), "branches", depth, options=["--stack-budget", "0"])
    stacks = folded()
    paths = {tuple(frame for frame in frames if frame in ("left", "right"))
             for frames, _ in stacks if "usleep" in frames and is_whole(frames)}
    assert {len(path) for path in paths} == {depth}
    assert len(paths) >= 50000


@pytest.mark.parametrize("replaced", [False, True])
def test_time_goes_to_the_library_loaded_at_that_moment(replaced):
    first, second = (build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DMS={ms}", output=f"{name}.so")
                     for name, ms in (("early", 50), ("later", 200)))
    stacks, truth = record_odd("plugins", first, *[first] * replaced, second)
    assert truth["same_address"]
    assert_reached_by(stacks, "main", "run_plugin", "enter", "later")
    cpu = folded("cpu")
    assert 150 * MS < time_under(cpu, "later") < 240 * MS
    # A file that was replaced before whyslow could open it has no names, rather than those of its successor.
    assert (0 if replaced else 30 * MS) <= time_under(cpu, "early") < 80 * MS


def test_rebuilding_the_program_does_not_change_the_trace():
    record(build("layers.c"))
    before = folded()
    build("odd_stacks.c", output="layers")
    assert folded() == before
    assert time_under(before, "crunch")


def test_cplusplus_names():
    record(build("names.cpp"))
    frames = max(folded(), key=lambda stack: stack[1])[0]
    names = frames[frames.index("main") + 1:frames.index("usleep")]
    assert [re.sub(r"refill<.*|:\d+", "", name) for name in names] == [
        "store::load", "store::(anonymous namespace)::Cache::", "store::load::{lambda}::operator()",
        "store::Table<int>::insert", "store::rest"]


@pytest.mark.parametrize("flags, closure", [([], "{{closure}}"), (["-Csymbol-mangling-version=v0"], "{closure#0}")])
def test_rust_names(flags, closure):
    run("/usr/bin/rustc", "-O", "-g", *flags, PROGRAMS / "names.rs")
    record("./names")
    method = "<names::store::Table>::insert" if flags else "names::store::Table::insert"
    assert_reached_by(folded(), "names::main", method, "names::store::rest", f"{method}::{closure}")


@pytest.fixture(scope="module")
def go_environment(tmp_path_factory):
    return {**os.environ, "GOCACHE": str(tmp_path_factory.mktemp("go-cache")), "GOPROXY": "off",
            "GOFLAGS": f"-mod=mod {os.environ.get('GOFLAGS', '')}"}


@pytest.mark.parametrize("link_flags", ["", "-s -w", "-s -w -linkmode=external"])
def test_go_names(link_flags, go_environment):
    """scripts/test-newest-go runs this with another GO."""
    sources = [Path("crunch.go")]
    sources[0].write_text((PROGRAMS / "crunch.go").read_text())
    if "external" in link_flags:
        sources.append(Path("cgo.go"))
        sources[1].write_text('package main\n\nimport "C"\n')
    go = os.environ.get("GO", "/usr/bin/go")
    run(go, "build", "-o", "crunch", f"-ldflags={link_flags}", *sources, env=go_environment)
    record("./crunch")
    assert_reached_by(folded(), "runtime.goexit", "runtime.main", "main.main", "main.part", "main.crunch")


CONTAINER = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh"]


@pytest.mark.parametrize("wrapper", [[], CONTAINER])
def test_jit_functions_are_named(wrapper):
    script = """
        function crunch(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0; return sum; }
        for (const end = Date.now() + 500; Date.now() < end;) crunch(1e6);
        console.log(JSON.stringify({ pid: process.pid }));
    """
    truth = record(*wrapper, "node", "--perf-basic-prof", "--no-turbo-inlining", "-e", script)
    if not wrapper:
        os.unlink(f"/tmp/perf-{truth['pid']}.map")
    named = [(frames, ns) for frames, ns in folded() if "crunch" in frames]
    total = sum(ns for _, ns in named)
    assert total > 150 * MS
    assert sum(ns for frames, ns in named if is_whole(frames)) >= 0.95 * total
