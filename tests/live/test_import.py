"""perf records a program, and whyslow's reading of that is compared with perf's own."""

import json
import os
import re
import struct
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from consumers import pprof_top
from harness import ROOT, WHYSLOW, ask, build, folded, run, time_under, whyslow

CLOCK = ["-e", "cpu-clock/freq=2000,name=cpu-clock/"]
SCHED = ["-e", "sched:sched_switch", "-e", "sched:sched_waking", "-e", "sched:sched_process_fork"]
WITH_TRACEFS = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"', "-"]


@pytest.fixture(autouse=True)
def private_perf_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def perf_record(*words, pipe=False, inside=()):
    """Leaves perf.data, and returns what the program said of itself."""
    done = run(*WITH_TRACEFS, *inside, "perf", "record", "--no-bpf-event", "-o", "-" if pipe else "perf.data", *words,
               text=False)
    if pipe:
        Path("perf.data").write_bytes(done.stdout)
    return json.loads(re.search(b"{.*}", done.stderr)[0])


def imported(file="perf.data"):
    """Returns the import's messages, unwrapped."""
    return " ".join(whyslow("import", file).stdout.split())


def perf_report():
    text = run("perf", "report", "-i", "perf.data", "--stdio", "--no-children", "-g", "none", "-q", "-t", "\t",
               "-F", "sample,sym", text=False).stdout.decode(errors="backslashreplace")
    counts = Counter()
    for count, name in re.findall(r"^ *(\d+) *\t\[.\] (.*?) *$", text, re.MULTILINE):
        counts[name] += int(count)
    return counts


def thread_of(tid):
    return next(thread for thread in ask("info")["threads"] if thread["tid"] == tid)


@pytest.mark.parametrize("options, pipe", [
    ([], False),
    (["-g", "-z"], False),
    (["--call-graph", "dwarf,2048"], False),
    (["--call-graph", "dwarf", "-z"], True),
    (["--buildid-mmap"], True),
])
def test_samples_equal_perf_report(options, pipe):
    perf_record(*CLOCK, "-m", "16M", *options, "--", build("relay.c"), "with a child", pipe=pipe)
    imported()
    ours = {name: own for name, (own, _) in pprof_top("samples", "-noinlines").items()}
    assert sum(ours.values()) == sum(perf_report().values())
    # perf stretches a symbol without a size up to the next one, so it calls a rare sample in the PLT `_init`.
    sized = re.findall(r"^\w+ \w+ [Tt] ([a-z]\w+)$", run("nm", "--print-size", "relay").stdout, re.MULTILINE)
    theirs = perf_report()
    assert {"prepare", "digest", "run_child"} <= set(sized) & set(theirs)
    assert {name: ours.get(name, 0) for name in sized} == {name: theirs[name] for name in sized}


def test_kernel_functions_equal_perf_report():
    run("perf", "record", "--no-bpf-event", "-o", "perf.data", *CLOCK,
        "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=60")
    imported()
    ours, theirs = pprof_top("samples"), perf_report()
    assert max(own for own, _ in ours.values()) == max(theirs.values())
    assert ours[theirs.most_common(1)[0][0].split(".")[0]][0] == max(theirs.values())


@pytest.mark.parametrize("graph, flags", [("dwarf", []), ("fp", ["-fno-omit-frame-pointer", "-O0"])])
def test_stacks(graph, flags):
    perf_record(*CLOCK, "-m", "16M", "--call-graph", graph, "--", build("relay.c", *flags), "with a child")
    imported()
    stacks = folded("cpu")
    for caller, function in (("work", "digest"), ("main", "prepare"), ("main", "run_child")):
        assert time_under(stacks, caller, function) >= 0.97 * time_under(stacks, function) > 0
    if graph == "dwarf":
        assert time_under(stacks, "[truncated]") <= 0.03 * time_under(stacks)


def test_run_times_agree_with_timehist():
    """timehist charges a thread from the last switch that it saw, which is right only if that switch was to it."""
    perf_record(*SCHED[:2], "--", "taskset", "-c", min(os.sched_getaffinity(0)), build("relay.c"))
    assert "--switch-events" in imported()
    table = run("perf", "sched", "timehist", "--next", "-i", "perf.data").stdout
    rows = re.findall(r"\[\d+\] +\S+?\[(\d+)(?:/\d+)?\] +[\d.]+ +[\d.]+ +([\d.]+) +next: .*\[(\d+)\]", table)
    slices = [(int(tid), float(ms) * 1000) for (_, _, arrived), (tid, ms, _) in zip(rows, rows[1:]) if arrived == tid]
    assert len(slices) >= 10
    events = json.loads(whyslow("export", "--format", "chrome").stdout)["traceEvents"]
    runs = iter(sorted((e["ts"], e["tid"], e["dur"]) for e in events if e["name"] == "running"))
    for tid, us in slices:  # It prints whole microseconds, and the export eighths of one.
        assert any(tid == our_tid and abs(our_us - us) <= 1.13 for _, our_tid, our_us in runs), (tid, us)


@pytest.mark.parametrize("events, inside", [
    ([], []),
    (SCHED, []),
    (SCHED, ["unshare", "--pid", "--fork", "--mount-proc"]),
])
def test_running_time_is_the_programs_own(events, inside):
    truth = perf_record("--switch-events", *CLOCK, *events, "--", build("relay.c"), inside=inside)
    imported()
    assert len(ask("info")["threads"]) == 2
    # A hypervisor's stolen time counts as running here, but not in the thread's own clock.
    assert 0.85 <= thread_of(truth["worker_tid"])["running_ns"] / truth["worker_cpu_ns"] <= 1.5


def test_switch_records_make_up_for_skipped_tracepoints():
    truth = perf_record("--switch-events", "-F", "50", "-e", "sched:sched_switch", "--", build("relay.c"))
    assert "kept only some of the scheduler's events" in imported()
    assert thread_of(truth["worker_tid"])["running_ns"] >= 0.9 * truth["worker_cpu_ns"]


def test_waits_have_stacks_without_tracepoints():
    truth = perf_record("--switch-events", "--call-graph", "dwarf", "-m", "16M", "-e", "context-switches", "-c", "1",
                        "--", build("relay.c"))
    assert "There are no wake-ups" in imported()
    waits = folded("wait", "--thread", "worker")
    assert time_under(waits, "work", "await") >= 0.9 * thread_of(truth["worker_tid"])["blocked_ns"] > 0


def test_waits_have_stacks_and_wakers():
    truth = perf_record("--switch-events", "--call-graph", "dwarf", "-m", "16M", *CLOCK, *SCHED, "--", build("relay.c"),
                        pipe=True)
    whyslow("import", "-", input=Path("perf.data").read_bytes(), text=False)
    waits = folded("wait", "--thread", "worker")
    assert time_under(waits, "work", "await") >= 0.9 * thread_of(truth["worker_tid"])["blocked_ns"]
    assert not any(frame.startswith("perf_trace") for frames, _ in waits for frame in frames)
    path = ask("path")["segments"]
    assert sum(s["duration_ns"] for s in path if s["thread"] == "worker" and "digest" in s["stack"]) > 50_000_000


@pytest.mark.parametrize("pipe", [False, True])
def test_a_changed_binary_lends_no_names(pipe):
    perf_record(*CLOCK, "--no-buildid-cache", "--", build("relay.c"), pipe=pipe)
    imported()
    assert time_under(folded("cpu"), "digest")
    time.sleep(2.1 * pipe)  # Without build ids, the file's time is the evidence.
    shutil.copyfile(build("relay.c", "-O1", output="other"), "relay")
    assert "Frames in relay show file offsets" in imported()
    stacks = folded("cpu")
    assert not time_under(stacks, "digest")
    assert max(stacks, key=lambda stack: stack[1])[0][-1].startswith("relay+0x")


def test_perfs_cache_outlives_a_rebuild():
    perf_record(*CLOCK, "--", build("relay.c"))
    build("relay.c", "-O1")
    imported()
    assert pprof_top("samples", "-noinlines")["digest"][0] == perf_report()["digest"]


def test_a_cut_file_keeps_its_whole_records():
    perf_record(*CLOCK, "--", build("relay.c"))
    imported()
    whole = ask("info")["events"]
    data = Path("perf.data").read_bytes()
    start, size = (int.from_bytes(data[at:at + 8], "little") for at in (40, 48))
    at, samples = start, []
    while at < start + size:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        samples += [at] * (kind == 9)
        at += length
    Path("cut.data").write_bytes(data[:samples[len(samples) // 2] + 3])
    assert "cut short" in imported("cut.data")
    assert 0.3 * whole < ask("info")["events"] < 0.7 * whole


def test_threads_with_only_counter_samples_count():
    perf_record("-e", "page-faults:u", "-e", "page-faults:k", "-c", "1", "--", build("relay.c"), "with a child")
    imported()
    total = sum(perf_report().values())
    assert ask("hot")["samples"] == ask("hot", "--event", "faults")["total_count"] == total
    assert 0 < ask("hot", "--event", "page-faults:k")["total_count"] < total


@pytest.mark.parametrize("event", ["context-switches", "syscalls:sys_enter_read"])
def test_switches_or_tracepoints_alone_are_counted(event):
    truth = perf_record("-e", event, "-c", "1", "--call-graph", "dwarf", "-m", "16M", "--", build("relay.c"))
    imported()
    assert ask("hot", "--thread", "worker")["total_count"] >= truth["rounds"] - 1
    assert ask("hot")["total_count"] == len(run("perf", "script", "-F", "tid").stdout.split())


@pytest.mark.parametrize("options, fields", [([], ["-F", "-period"]),
                                             (["--call-graph", "dwarf"], ["--header", "--ns", "-F", "+pid"])])
def test_perf_script_text_gives_the_same_samples(options, fields):
    perf_record(*CLOCK, "-m", "16M", *options, "--", build("relay.c"))
    imported()
    expected = folded("cpu")
    text = run("perf", "script", *fields).stdout
    assert "Skipped" not in whyslow("import", "-", input=text.replace("\n", "\r\n")).stdout
    for functions in (["digest"], ["prepare"], *[["work", "digest"]] * ("dwarf" in options)):
        assert time_under(folded("cpu"), *functions) == pytest.approx(time_under(expected, *functions), rel=0.1)


def test_perf_script_text_has_waits_and_wakers():
    truth = perf_record("--switch-events", "--call-graph", "dwarf", "-m", "16M", *CLOCK, *SCHED, "--", build("relay.c"))
    whyslow("import", "-", input=run(*WITH_TRACEFS, "perf", "script", "--show-switch-events").stdout)
    waits = folded("wait", "--thread", "worker")
    assert time_under(waits, "work", "await") >= 0.9 * thread_of(truth["worker_tid"])["blocked_ns"] > 0
    path = ask("path")["segments"]
    assert sum(s["duration_ns"] for s in path if s["thread"] == "worker" and "digest" in s["stack"]) > 50_000_000


@pytest.mark.unprivileged
def test_text_of_a_hybrid_processor_adds_up_both_kinds_of_core():
    Path("text").write_text("".join(
        f"app 7 [00{i % 2}] 5.{i:03}000: 2000000 cpu_{('core', 'atom')[i % 2]}/cycles:Pu/: 1234 work+0x4 (/bin/app)\n"
        for i in range(100)))
    imported("text")
    assert ask("hot", "--event", "cycles")["total_count"] == 200_000_000
    assert ask("hot", "--event", "cpu_atom/cycles/")["total_count"] == 100_000_000
    assert ask("hot")["functions"][0]["function"] == "work"


@pytest.mark.unprivileged
@pytest.mark.parametrize("line_end", ["\n", "\\n\\\n"])
def test_systrace_page_reads_like_its_text(line_end):
    text = (ROOT / "tests/fuzz/seeds/ftrace/schedule").read_text()
    Path("text").write_text(text)
    Path("page").write_text("<!DOCTYPE html>\n<script>" + "x" * 100_000 + "\nvar a;" * 20_000 + "</script>\n<script>\n"
                            + text.replace("\n", line_end) + "</script>\n")
    imported("text")
    expected = ask("info")["threads"]
    assert "Skipped" not in imported("page")
    assert ask("info")["threads"] == expected != []


def test_straight_from_perf():
    run("bash", "-c", f"set -o pipefail; perf record -e cpu-clock -o - {build('relay.c')} | {WHYSLOW} import -")
    assert time_under(folded("cpu"), "digest") > 0


@pytest.mark.unprivileged
def test_a_failed_import_destroys_nothing():
    Path("notes.txt").write_text("hello\n")
    Path("whyslow.trace").write_text("earlier")
    assert "neither perf.data nor ftrace" in whyslow("import", "notes.txt", status=1).stderr
    assert "the input itself" in whyslow("import", "notes.txt", "-o", "./notes.txt", status=2).stderr
    assert "directory" in whyslow("import", ".", status=1).stderr
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"notes.txt": "hello\n",
                                                                          "whyslow.trace": "earlier"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_import_leaves_nothing(number):
    with subprocess.Popen([WHYSLOW, "import", "-"], stdin=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as importer:
        importer.stdin.write(bytes(1 << 20))  # More than a pipe holds, so it has begun to read.
        assert list(Path.cwd().iterdir())
        while importer.poll() is None:
            importer.send_signal(number)
            time.sleep(0.05)
    assert (importer.returncode, list(Path.cwd().iterdir())) == (-number, [])
