"""The recorder follows threads and processes wherever they go."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from background import await_ready, started, wait_until
from harness import PROGRAMS, WHYSLOW, ask, build, folded, record, run, time_under, whyslow


def share_cut(stacks):
    return (time_under(stacks, "[truncated]") + time_under(stacks, "[no stack]")) / time_under(stacks)


def test_short_lived_children_are_named_and_unwound():
    record(build("lives.c"), "children", 500)
    assert len(ask("info")["threads"]) == 501
    stacks = folded("cpu")
    assert share_cut(stacks) < 0.01
    assert time_under(stacks, "lives", "main", "brief_work") > 0.8 * 500 * 5e6


def test_exec_from_a_second_thread_is_followed():
    truth = record(build("lives.c"), "exec-from-thread", 200)
    info = ask("info")
    assert info["lost_events"] == 0
    assert [(thread["pid"], thread["tid"]) for thread in info["threads"]] == [(truth["pid"], truth["pid"])] * 201
    assert time_under(folded("cpu"), "exec_again") > 0.7 * 200 * 2e6


def test_recording_outlives_the_main_thread():
    record(build("lives.c"), "main-exits", "libm.so.6")
    stacks = folded("cpu", "--thread", "survivor")
    in_library = sum(ns for frames, ns in stacks if "outlive_main" in frames and any("j0" in f for f in frames))
    assert in_library > 0.7 * time_under(stacks)


def test_recorder_and_target_in_nested_namespaces():
    shutil.move(build("lives.c"), "outside")
    os.mkdir("private")
    inner = "mount -t tmpfs none private && cp outside private/inside && exec private/inside steady 100"
    run("unshare", "--pid", "--fork", "--mount-proc", WHYSLOW, "record", "--",
        "unshare", "--pid", "--fork", "--mount", "sh", "-c", inner)
    threads = {thread["name"]: thread for thread in ask("info")["threads"]}
    assert threads["unshare"]["pid"] == 2
    assert 2 < threads["inside"]["pid"] < 20
    stacks = folded("cpu", "--thread", "inside")
    assert time_under(stacks, "main", "serve") > 0.8 * time_under(stacks)


@pytest.mark.parametrize("offset_s", [100000, -1])
def test_recorder_in_a_time_namespace(offset_s):
    run("unshare", "--time", f"--monotonic={offset_s}", "--fork", WHYSLOW, "record", "--duration", "300ms", "--",
        "sh", "-c", f"{build('lives.c')} steady 100; sleep 0.5")
    assert 0.25e9 < ask("info")["duration_ns"] < 10e9
    stacks = folded("cpu", "--thread", "lives")
    assert time_under(stacks, "main", "serve") > 0.8 * time_under(stacks)


def test_parallel_build_gives_a_small_trace():
    Path("Makefile").write_text(
        ".PHONY: all\nall: $(foreach n,1 2 3 4,$n.o)\n"
        f"%.o:; g++ -O1 -c -I{PROGRAMS} {PROGRAMS}/names.cpp -o $@\n")
    assert "cc1plus" in whyslow("--", "make", "-s", "-j2").stderr
    stacks = folded("cpu")
    assert share_cut(stacks) < 0.01
    assert os.path.getsize("whyslow.trace") < 1e6 + time_under(stacks) / 1e9 * 500e3


def test_attach_finds_sleepers_and_children():
    with started(build("lives.c"), "service", 3000) as service:
        await_ready(service)
        whyslow("record", "-p", service.pid, "--duration", "0.5")
        assert service.poll() is None
    info = ask("info")
    assert sorted({thread["name"] for thread in info["threads"]}) == ["helper", "lives", "sleeper"]
    assert len(info["threads"]) == 3002
    stacks = folded()
    assert share_cut(stacks) < 0.01
    assert time_under(stacks, "sleeper", "sleep_for_ever") > 0.99 * time_under(stacks, "sleeper") > 3000 * 0.5e9
    assert time_under(stacks, "helper", "main", "sleep_for_ever") > 0.45e9
    assert time_under(stacks, "lives", "main", "serve") > 0.45e9


def test_interrupt_ends_an_attached_recording_only():
    with started(build("lives.c"), "service", 1) as service:
        await_ready(service)
        with started(WHYSLOW, "record", "-p", service.pid) as recorder:
            wait_until(Path("whyslow.trace").exists)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
        assert service.poll() is None
    assert whyslow("info").stderr == ""


def test_attach_to_nobody():
    unused = int(Path("/proc/sys/kernel/pid_max").read_text()) + 1
    assert f"no running process has the id {unused}" in whyslow("record", "-p", unused, status=1).stderr
    assert os.listdir() == []
