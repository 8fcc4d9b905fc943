"""When the recorder is overloaded, stalled or killed, the target is unharmed and the trace tells the truth."""

import os
import random
import re
import signal
import time
from pathlib import Path

import pytest
from background import await_ready, started, wait_until
from harness import WHYSLOW, ask, build, folded, record, run, time_under, whyslow


def assert_states_add_up(info):
    for thread in info["threads"]:
        assert 0 < thread["running_ns"] + thread["runnable_ns"] + thread["blocked_ns"] <= info["duration_ns"]


@pytest.mark.parametrize("budget", [0, 1000])
def test_time_per_stack_is_right_with_and_without_the_budget(budget):
    truth = record(build("storm.c"), 60000, options=["--stack-budget", budget])
    info = ask("info")
    assert info["lost_events"] == 0
    assert info["events"] >= truth["switches"]
    assert (info["thinned_stacks"] > 0.8 * truth["switches"]) == bool(budget)
    stacks = folded()
    for function in ("ask_often", "ask_rarely"):
        assert time_under(stacks, function) == pytest.approx(truth[function], rel=0.15)


def test_tiny_rings_report_their_gaps():
    record(build("storm.c"), 20000, options=["--ring-size", 4])
    info = ask("info")
    assert info["lost_events"] > 0 and info["gaps"]
    assert_states_add_up(info)
    assert "events were lost" in whyslow("report").stderr


def test_stalled_reader_reports_its_gap():
    program = build("lives.c")
    with started(WHYSLOW, "record", "--ring-size", 16, "--", program, "steady", 900) as recorder:
        await_ready(recorder)
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(2)
        recorder.send_signal(signal.SIGCONT)
        assert re.fullmatch("[0-9a-f]+\n", recorder.stdout.read()) and recorder.wait() == 0
    info = ask("info")
    assert info["lost_events"] > 0 and info["lost_stacks"] > 0 and info["gaps"]
    assert_states_add_up(info)


def bpf_objects_of(pid):
    details = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir() if path.exists())
    return set(re.findall(r"^(prog|map)_id:\s+(\d+)", details, re.MULTILINE))


@pytest.mark.parametrize("seed", range(3))
def test_killed_recorder_harms_nothing_and_leaves_nothing_loaded(seed):
    program = build("lives.c")
    with started(WHYSLOW, "record", "--", program, "steady", 700) as recorder:
        await_ready(recorder)
        began = time.monotonic()
        time.sleep(random.Random(seed).uniform(1.0, 2.5))
        loaded = bpf_objects_of(recorder.pid)
        recorded_s = time.monotonic() - began
        recorder.kill()
        checksum = 1
        for i in range(700):
            checksum = (checksum * 31 + i) % 2**64
        assert recorder.stdout.read() == f"{checksum:x}\n"
    assert "cut short" in whyslow("info").stderr
    # Beyond the promised second, this allows for a busy test machine.
    assert ask("info")["duration_ns"] / 1e9 > recorded_s - 1.5
    assert len(loaded) > 10
    for kind, number in loaded:
        wait_until(lambda: run("bpftool", kind, "show", "id", number, status=None).returncode != 0)


def test_killed_target_leaves_a_whole_trace():
    whyslow("record", "--", "sh", "-c", "sleep 0.1; kill -9 $$", status=128 + signal.SIGKILL)
    assert whyslow("info").stderr == ""


def test_full_disk_stops_the_recording_and_not_the_program():
    os.mkdir("small")
    script = ('mount -t tmpfs -o size=200k none small && "$0" record -o small/trace -- "$1" 90000; '
              'status=$?; cp small/trace whyslow.trace; exit $status')
    done = run("unshare", "--mount", "sh", "-c", script, WHYSLOW, build("storm.c"))
    assert "No space left on device" in done.stderr
    assert "switches" in done.stdout
    assert "cut short" in whyslow("info").stderr
