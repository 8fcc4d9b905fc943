"""One timed turn of a workload, natively or under a recorder. Files go to the current folder."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from workloads import WHYSLOW, Batch, Steady

TRACE = "recording"
PERF_EVENTS = "-e cpu-clock/period=1003009/ -e sched:sched_switch -e sched:sched_waking --call-graph dwarf"
RECORDERS = {
    "whyslow": [str(WHYSLOW), "-o", TRACE],
    "perf": ["perf", "record", "-N", "-o", TRACE, *PERF_EVENTS.split()],
}
WARM_UP_S = 2
# A recorder reads symbols at first, which a recording of ordinary length spreads thin. Its CPU time still counts.
SETTLING_S = 0.4
# The timer leaves the CPUs once the target has been idle for a second.
IDLE_SETTLING_S = 1.4
# The kernel takes a moment to unload a recorder that has ended.
UNLOADING_S = 0.05
NATIVE_TURN_S = 0.2
RECORDED_TURN_S = 0.4


@dataclass
class Recorded:
    cost_s: float
    whole_s: float
    recorder_cpu_s: float
    peak_mib: float
    finish_s: float
    messages: str
    steady_cpu_share: Optional[float] = None


@dataclass
class Turns:
    native: Callable[[], float]
    recorded: Callable[[str], Recorded]


def peak_mib(pid: int) -> float:
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def cpu_s(pid: int) -> float:
    # What clock_getcpuclockid() gives.
    return time.clock_gettime(~pid << 3 | 2)


def family(pid: int) -> list[int]:
    children = (child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split())
    return [pid, *(member for child in children for member in family(int(child)))]


def start(command: list[str]) -> "subprocess.Popen[bytes]":
    with open("messages", "w") as messages:
        return subprocess.Popen(command, stderr=messages, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def finish(process: "subprocess.Popen[bytes]", is_near: Callable[[], bool]) -> tuple[float, float]:
    """Returns the seconds of CPU, and the peak of memory."""
    peak = 0.0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, peak_mib(process.pid))
        time.sleep(0.01 if is_near() else 0.05)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    assert process.returncode in (0, -signal.SIGINT), Path("messages").read_text()
    return ended[2].ru_utime + ended[2].ru_stime, peak


def timed(workload: Batch) -> list[str]:
    # The shell times the workload from inside, and says how much of the CPU time was not the recorder's.
    return ["bash", "-c",
            f"s=$EPOCHREALTIME; {workload.command} >output; (echo $s $EPOCHREALTIME) >clock; times >>clock"]


def read_clock(workload: Batch) -> tuple[float, float, float]:
    """Returns the cost, the time of the end, and the seconds of CPU."""
    began, ended, *times = Path("clock").read_text().split()
    Path("clock").unlink()
    cost_s = float(Path("output").read_text()) if workload.prints_cost else float(ended) - float(began)
    used_s = sum(60 * float(minutes) + float(seconds[:-1]) for minutes, seconds in (t.split("m") for t in times))
    return cost_s, float(ended), used_s


def run_whole(workload: Batch) -> float:
    subprocess.run(timed(workload), check=True)
    return read_clock(workload)[0]


def launch(workload: Batch, recorder: str) -> Recorded:
    Path(TRACE).unlink(missing_ok=True)
    began = time.time()
    all_cpu_s, peak = finish(start([*RECORDERS[recorder], "--", *timed(workload)]), Path("clock").exists)
    finished = time.time()
    cost_s, ended, target_cpu_s = read_clock(workload)
    return Recorded(cost_s, finished - began, all_cpu_s - target_cpu_s, peak, finished - ended,
                    Path("messages").read_text())


def is_recording(recorder: str) -> bool:
    if recorder == "whyslow":
        return "recording" in Path("messages").read_text()
    return Path(TRACE).exists() and Path(TRACE).stat().st_size > 0


def attach(pid: int, settling_s: float, recorder: str, measure: Callable[[], float]) -> Recorded:
    Path(TRACE).unlink(missing_ok=True)
    began = time.time()
    process = start([*RECORDERS[recorder], "-p", ",".join(map(str, family(pid) if recorder == "perf" else [pid]))])
    try:
        while not is_recording(recorder):
            assert process.poll() is None, Path("messages").read_text()
            time.sleep(0.01)
        time.sleep(settling_s)
        settled, settled_cpu_s = time.time(), cpu_s(process.pid)
        cost_s = measure()
        ended = time.time()
        share = (cpu_s(process.pid) - settled_cpu_s) / (ended - settled)
    finally:
        process.send_signal(signal.SIGINT)
    recorder_cpu_s, peak = finish(process, lambda: True)
    finished = time.time()
    time.sleep(UNLOADING_S)
    return Recorded(cost_s, finished - began, recorder_cpu_s, peak, finished - ended, Path("messages").read_text(),
                    share)


def pace(workload: Steady, pid: int, length_s: float) -> float:
    """The seconds that a unit of work takes."""
    began, done = time.perf_counter(), workload.progress(pid)
    time.sleep(length_s)
    return (time.perf_counter() - began) * 200_000 / (workload.progress(pid) - done)


@contextlib.contextmanager
def running(script: str) -> Iterator[int]:
    with subprocess.Popen(["bash", "-c", script], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


@contextlib.contextmanager
def turns_of(workload: Batch | Steady, is_bystander: bool) -> Iterator[Turns]:
    with running("exec sleep infinity") as idler:
        if isinstance(workload, Batch):
            batch = workload
            yield Turns(lambda: run_whole(batch),
                        lambda recorder: attach(idler, IDLE_SETTLING_S, recorder, lambda: run_whole(batch))
                        if is_bystander else launch(batch, recorder))
            return
        steady = workload
        with running(f"exec {steady.command}") as pid, running(steady.client):
            time.sleep(WARM_UP_S)
            target = (idler, IDLE_SETTLING_S) if is_bystander else (pid, SETTLING_S)
            yield Turns(lambda: pace(steady, pid, NATIVE_TURN_S),
                        lambda recorder: attach(*target, recorder, lambda: pace(steady, pid, RECORDED_TURN_S)))
