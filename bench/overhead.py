"""What recording costs: native, whyslow and perf in turn, on the same workload. Needs root.

Usage: bench/overhead.py [--runs N] [--without-perf] [WORKLOAD...]
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from workloads import WHYSLOW, WORKLOADS, Workload, shell

PERF_EVENTS = "-e cpu-clock/period=1003009/ -e sched:sched_switch -e sched:sched_waking --call-graph dwarf"
RECORDERS: dict[str, list[str]] = {
    "native": [],
    "whyslow": [str(WHYSLOW), "-o", "recording", "--"],
    "perf": ["perf", "record", "-N", "-o", "recording", *PERF_EVENTS.split(), "--"],
}


@dataclass
class Run:
    cost_s: float
    whole_s: float
    recorder_cpu_s: float
    peak_mib: float
    finish_s: float
    messages: str


def peak_mib(pid: int) -> float:
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def run_once(workload: Workload, recorder: list[str]) -> Run:
    # The shell times the workload from inside, and says how much of the CPU time was not the recorder's.
    script = f"s=$EPOCHREALTIME; {workload.command} >output; (echo $s $EPOCHREALTIME) >clock; times >>clock"
    Path("recording").unlink(missing_ok=True)
    began = time.time()
    with open("messages", "w") as messages:
        process = subprocess.Popen([*recorder, "bash", "-c", script], stderr=messages, stdin=subprocess.DEVNULL)
    cost_s = workload.load() if workload.load else None
    peak = 0.0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, peak_mib(process.pid))
        time.sleep(0.01 if Path("clock").exists() else 0.05)
    finished = time.time()
    process.returncode = ended[1]
    assert process.returncode == 0, Path("messages").read_text()

    start, end, *times = Path("clock").read_text().split()
    Path("clock").unlink()
    if workload.prints_cost:
        cost_s = float(Path("output").read_text())
    target_cpu_s = sum(60 * float(minutes) + float(seconds[:-1]) for minutes, seconds in (t.split("m") for t in times))
    return Run(cost_s or float(end) - float(start), finished - began,
               ended[2].ru_utime + ended[2].ru_stime - target_cpu_s, peak, finished - float(end),
               Path("messages").read_text())


def describe_whyslow() -> str:
    info = json.loads(shell(f"{shlex.quote(str(WHYSLOW))} info --json recording"))
    return (f"{info['events']:,} events, lost {info['lost_events']} events and {info['lost_stacks']} stacks, "
            f"{info['whole_stack_share']:.2%} whole stacks")


def describe_perf(run: Run, with_report: bool) -> str:
    lost = re.search(r"lost ([\d.]+%)", run.messages)
    text = f"lost {lost[1] if lost else 'no'} samples"
    if with_report:
        began = time.time()
        shell("timeout 60 perf report --stdio -i recording >/dev/null 2>&1 || true")
        text += f", then perf report took {time.time() - began:.1f} s (it is stopped at 60)"
    return text


def measure(name: str, workload: Workload, recorders: list[str], count: int) -> None:
    shell(workload.setup)
    runs: dict[str, list[Run]] = {recorder: [] for recorder in recorders}
    details = {}
    for index in range(count):
        # The order rotates, so that no recorder always meets what another left in the caches.
        for recorder in recorders[index % len(recorders):] + recorders[:index % len(recorders)]:
            run = run_once(workload, RECORDERS[recorder])
            runs[recorder].append(run)
            if index == count - 1 and recorder != "native":
                size = f"{os.path.getsize('recording') / 1e6:.2f} MB, "
                details[recorder] = size + (describe_whyslow() if recorder == "whyslow"
                                            else describe_perf(run, workload.times_report))
            Path("recording").unlink(missing_ok=True)

    print(f"{name}: native takes {statistics.median(run.cost_s for run in runs['native']):.3f} s")
    for recorder in recorders[1:]:
        ratios = sorted(run.cost_s / native.cost_s for run, native in zip(runs[recorder], runs["native"]))
        median = {key: statistics.median(getattr(run, key) for run in runs[recorder])
                  for key in ("recorder_cpu_s", "peak_mib", "finish_s", "whole_s")}
        print(f"  {recorder:8}{statistics.median(ratios):.3f}x (middle half {ratios[count // 4]:.2f} to "
              f"{ratios[-1 - count // 4]:.2f}), recorder {median['recorder_cpu_s']:.2f} s of CPU and "
              f"{median['peak_mib']:.0f} MiB, done {median['finish_s']:.2f} s after the exit, "
              f"{median['whole_s']:.2f} s in all\n{'':10}{details[recorder]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--without-perf", action="store_true")
    parser.add_argument("workloads", nargs="*", help=" ".join(WORKLOADS))
    arguments = parser.parse_args()
    recorders = list(RECORDERS)[:2 if arguments.without_perf else 3]
    for name in arguments.workloads or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o777)
            os.chdir(folder)
            measure(name, WORKLOADS[name], recorders, arguments.runs)


if __name__ == "__main__":
    main()
