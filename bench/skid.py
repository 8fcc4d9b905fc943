#!/usr/bin/python3
"""Accuracy of skid correction. Needs root, `scripts/build all` and `scripts/install-packages bench`.

Usage: bench/skid.py time [ROUNDS [KERNEL...]]     planted stalls, beside perf (CC and CFLAGS choose the build)
       bench/skid.py counts [CASES [CONDITION...]] instruction counts, on a simulated counter
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "tests/live/programs"
WHYSLOW = Path(os.environ.get("WHYSLOW", ROOT / "build/whyslow")).resolve()

STALLS = ["inlined", "before_return", "before_call", "before_branch", "before_join", "rare_before_join", "before_loop",
          "indirect_call", "tail_call", "in_switch", "divide", "locked_add", "rep_movsb"]
CONTROLS = ["long_line", "tight_loop", "whole_callee", "beside_loads"]
CONDITIONS = ["holds", "late-cycles", "wrong-skid", "varying-skid", "varying-loads", "mispredictions", "changing-costs"]
LOOP_COUNT = 10
FIRST_SEED = 2000


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def compile_program(name: str, *flags: str) -> str:
    output_of(os.environ.get("CC", "gcc"), "-O2", "-g", "-D_GNU_SOURCE", *flags, *os.environ.get("CFLAGS", "").split(),
              PROGRAMS / f"{name}.c", "-o", name)
    return f"./{name}"


def line_of(kernel: str) -> int:
    lines = (PROGRAMS / "stalls.c").read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"/* {kernel} */"))


def share_by_perf(program: str, kernel: str) -> float:
    truth = json.loads(output_of("perf", "record", "-o", "perf.data", "-N", "-B", "-e", "cpu-clock", "-F", 1000,
                                 "--", program, kernel))
    report = output_of("perf", "report", "-i", "perf.data", "--stdio", "--dsos", "stalls",
                       "--sort", "srcline", "--fields", "period,srcline")
    periods = re.findall(rf"^\s*(\d+)\s+stalls\.c:{line_of(kernel)}\b", report, re.MULTILINE)
    return sum(map(int, periods)) / float(truth["stall_ns"])


def shares_by_whyslow(program: str, kernel: str) -> list[float]:
    truth = json.loads(output_of(WHYSLOW, "record", "-F", 1000, "--", program, kernel))
    rows = [row for row in json.loads(output_of(WHYSLOW, "hot", "--json"))["lines"]
            if row["file"].endswith("stalls.c") and row["line"] == line_of(kernel)]
    return [sum(row[key] for row in rows) / truth["stall_ns"] for key in ("raw_ns", "self_ns")]


def measure_time(rounds: int, kernels: list[str]) -> None:
    program = compile_program("stalls")
    print(f"Time on the stall's line, over its true cost; medians of {rounds}")
    print(f"{'kernel':18}{'perf':>8}{'raw':>8}{'corrected':>11}")
    for kernel in kernels or STALLS + CONTROLS:
        runs = [[share_by_perf(program, kernel), *shares_by_whyslow(program, kernel)] for _ in range(rounds)]
        perf, raw, corrected = (statistics.median(column) for column in zip(*runs))
        worse = statistics.median(abs(run[2] - 1) - abs(run[1] - 1) for run in runs)
        remark = f"  control: {100 * worse:+.1f} points of error" if kernel in CONTROLS else ""
        print(f"{kernel:18}{perf:8.1%}{raw:8.1%}{corrected:11.1%}{remark}", flush=True)


def measure_counts(cases_per_loop: int, conditions: list[str]) -> None:
    program = compile_program("loops", "-no-pie")
    print(f"SIMULATED. Instructions in the wrong function, in {LOOP_COUNT * cases_per_loop} cases each")
    print(f"{'condition':16}{'raw mean':>10}{'mean':>8}{'median':>8}{'under 2%':>10}{'kept raw':>10}{'not worse':>11}")
    for condition in conditions or CONDITIONS:
        cases: list[Any] = []
        for loop in range(LOOP_COUNT):
            printed = output_of(ROOT / "build/tests/simulate_counters", condition, cases_per_loop, FIRST_SEED + loop,
                                program, loop)
            cases += map(json.loads, printed.splitlines())
        errors = [case["error"] for case in cases]
        raw = statistics.mean(case["raw_error"] for case in cases)
        accurate = statistics.mean(error < 0.02 for error in errors)
        kept = statistics.mean(case["corrected"] < 0.5 for case in cases)
        harmless = statistics.mean(case["error"] <= case["raw_error"] + 0.02 for case in cases)
        print(f"{condition:16}{raw:10.1%}{statistics.mean(errors):8.1%}{statistics.median(errors):8.1%}"
              f"{accurate:10.0%}{kept:10.0%}{harmless:11.1%}", flush=True)


def main() -> None:
    benchmarks = {"time": (measure_time, 3), "counts": (measure_counts, 20)}
    if len(sys.argv) < 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    measure, repeats = benchmarks[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        measure(int(sys.argv[2]) if len(sys.argv) > 2 else repeats, sys.argv[3:])


if __name__ == "__main__":
    main()
