"""Cost and accuracy of `whyslow burst`. Needs root, and `scripts/build all`.

Usage: bench/bursts.py overlap|overhead [--runs N] [--options 'FLAGS'] [PROGRAM...]
"""

import argparse
import json
import os
import select
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "bench/burst_programs"
WORK = ROOT / "build/bench-bursts"
WHYSLOW = os.environ.get("WHYSLOW", str(ROOT / "build/whyslow"))
TRACE = str(WORK / f"bursts-{os.getpid()}.trace")
SLICE_S = 0.2
OVERLAP_S = 30

Counts = dict[tuple[object, ...], int]


def output_of(*command: object) -> bytes:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, check=True).stdout


def made(name: str, make: Callable[[Path], object]) -> str:
    """A file in the work folder, made on first use."""
    path = WORK / name
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        make(path.with_suffix(".new"))
        path.with_suffix(".new").rename(path)
    return str(path)


def compiler_bytes(megabytes: float) -> str:
    sample = Path(output_of("gcc", "-print-prog-name=cc1").decode().strip()).read_bytes()[8 << 20:12 << 20]
    size = int(megabytes * 2**20)
    return made(f"input-{size}", lambda path: path.write_bytes((sample * (size // len(sample) + 1))[:size]))


def compile_templates(copies: int) -> list[str]:
    source = made(f"templates-{copies}.ii",
                  lambda path: output_of("g++", "-E", f"-DCOPIES={copies}", SOURCES / "templates.cpp", "-o", path))
    return [output_of("g++", "-print-prog-name=cc1plus").decode().strip(), "-quiet", "-O2", source, "-o", "-"]


def query_orders(rounds: int) -> list[str]:
    script = made(f"orders-{rounds}.sql", lambda path: path.write_text((SOURCES / "orders.sql").read_text() * rounds))
    return ["sqlite3", ":memory:", f".read {script}"]


def phased(rounds: int) -> list[str]:
    return [made("phased", lambda path: output_of("gcc", "-O2", "-g", SOURCES / "phased.c", "-o", path)), str(rounds)]


# Each gives a command that runs for about this many seconds on the machine named in docs/internals/bursts.md.
PROGRAMS: dict[str, Callable[[int], list[str]]] = {
    "gzip": lambda seconds: ["gzip", "-c", compiler_bytes(11 * seconds)],
    "bzip2": lambda seconds: ["bzip2", "-c", compiler_bytes(7 * seconds)],
    "xz": lambda seconds: ["xz", "-T1", "-2", "-c", compiler_bytes(2 * seconds)],
    "python3": lambda seconds: ["/usr/bin/python3", str(SOURCES / "words.py"), str(33 * seconds)],
    "sqlite3": lambda seconds: query_orders(9 * seconds),
    "cc1plus": lambda seconds: compile_templates(max(1, seconds - 2)),
    "perl": lambda seconds: ["perl", str(SOURCES / "tally.pl"), str(10 * seconds)],
    "zstd": lambda seconds: ["zstd", "-q", "--single-thread", "--no-asyncio", "-17", "--zstd=wlog=20", "-c",
                             compiler_bytes(4 * seconds)],
    "phased": lambda seconds: phased(seconds),
}


def edge_counts(trace: str) -> Counts:
    """Both directions of branches, direct calls, and targets of indirect ones and jumps."""
    answer = json.loads(output_of(WHYSLOW, "edges", "--json", trace))
    counts: Counts = {}
    for branch in answer["branches"]:
        for direction in ("taken", "not_taken"):
            counts[branch["module"], branch["address"], direction] = branch[direction]
    for call in answer["calls"]:
        if not call["indirect"]:
            counts[call["module"], call["address"]] = call["count"]
    for site in answer["indirect"]:
        for target in site["targets"]:
            counts[site["module"], site["address"], target["module"], target["address"]] = target["count"]
    return counts


def overlap(first: Counts, second: Counts) -> float:
    first_total, second_total = sum(first.values()), sum(second.values())
    return sum(min(count / first_total, second.get(edge, 0) / second_total) for edge, count in first.items())


@dataclass
class Run:
    wall_s: float
    cpu_s: float  # Without its children's.


def timed(command: list[str]) -> Run:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    process_clock = ~process.pid << 3 | 2  # As clock_getcpuclockid() builds it.
    run = Run(time.perf_counter() - start, time.clock_gettime(process_clock))
    if process.wait() != 0:
        sys.exit(f"{command} failed")
    return run


def under_bursts(command: list[str], options: list[str]) -> list[str]:
    WORK.mkdir(parents=True, exist_ok=True)
    return [WHYSLOW, "burst", "-o", TRACE, *options, "--", *command]


def describe_coverage(trace: str) -> str:
    answer = json.loads(output_of(WHYSLOW, "edges", "--json", trace))
    times = answer["coverage"]
    share = times["covered_ns"] / (times["cpu_ns"] - times["kernel_ns"])
    return f"{answer['bursts']} bursts cover {share:.1%} of user time"


def measure_overlap(name: str, runs: int, options: list[str]) -> None:
    """The command is repeated until 30 s of CPU time have passed, so that one run's exact counts serve for all."""
    command = PROGRAMS[name](3)
    exact = edge_counts(made(f"{name}-exact.trace",
                             lambda path: output_of(ROOT / "build/tests/count_edges", "trace", path, *command)))
    repeats = max(1, round(OVERLAP_S / timed(command).cpu_s))
    for _ in range(runs):
        run = timed(under_bursts(["sh", "-c", f'for run in $(seq {repeats}); do "$@"; done', "sh", *command], options))
        sampled = edge_counts(TRACE)
        print(f"{name:8} {repeats} runs, {describe_coverage(TRACE)}: overlap {overlap(exact, sampled):.1%}, "
              f"total {sum(sampled.values()) / sum(exact.values()) / repeats:.2f} of the true one; "
              f"whyslow's CPU {run.cpu_s:.2f} s", flush=True)


class SlicedRun:
    """A program that runs only when given a slice. A shell around it reports its start and end on standard output."""

    def __init__(self, wrap: Callable[[list[str]], list[str]], command: list[str]) -> None:
        words = wrap(["sh", "-c", 'echo; read go; "$@" >/dev/null; echo', "sh", *command])
        self.process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        stderr=subprocess.DEVNULL, bufsize=0, start_new_session=True)
        assert self.process.stdin and self.process.stdout
        self.process.stdout.readline()
        os.killpg(self.process.pid, signal.SIGSTOP)
        self.process.stdin.write(b"\n")
        self.wall_s, self.has_ended = 0.0, False

    def run_slice(self) -> None:
        if self.has_ended:
            return
        start = time.perf_counter()
        os.killpg(self.process.pid, signal.SIGCONT)
        self.has_ended = bool(select.select([self.process.stdout], [], [], SLICE_S)[0])
        self.wall_s += time.perf_counter() - start
        if self.has_ended:
            self.process.communicate()
        else:
            os.killpg(self.process.pid, signal.SIGSTOP)


def measure_overhead(name: str, runs: int, options: list[str]) -> None:
    """A virtual machine's speed drifts by more than the overhead within seconds, so the two runs take short turns."""
    command, ratios = PROGRAMS[name](5), []
    for _ in range(runs):
        native, traced = SlicedRun(list, command), SlicedRun(lambda words: under_bursts(words, options), command)
        while not (native.has_ended and traced.has_ended):
            native.run_slice()
            traced.run_slice()
        ratios.append(traced.wall_s / native.wall_s)
    print(f"{name:8} slowdown {statistics.median(ratios) - 1:+.1%} in runs of {native.wall_s:.1f} s "
          f"({min(ratios) - 1:+.1%} to {max(ratios) - 1:+.1%})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["overlap", "overhead"])
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--runs", type=int)
    parser.add_argument("--options", default="", help="flags for whyslow burst")
    arguments = parser.parse_intermixed_args()
    os.environ["PYTHONHASHSEED"] = "0"
    measure, runs = (measure_overlap, 1) if arguments.measure == "overlap" else (measure_overhead, 3)
    for name in arguments.programs:
        measure(name, runs if arguments.runs is None else arguments.runs, arguments.options.split())
    Path(TRACE).unlink(missing_ok=True)


if __name__ == "__main__":
    main()
