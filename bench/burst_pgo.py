"""The speed-up that a burst profile gives clang and BOLT, beside clang's own instrumentation. Needs root.

Usage: bench/burst_pgo.py [--runs N] [PROGRAM...]. Builds are kept in build/bench-bursts/pgo-PROGRAM.
"""

import argparse
import os
import statistics
from pathlib import Path

from bursts import SOURCES, WHYSLOW, WORK, output_of, timed

DUKTAPE = "/usr/share/duktape"
# The sources, and the rounds that take about a second.
PROGRAMS: dict[str, tuple[list[object], int]] = {
    "duktape": ([SOURCES / "script.c", f"{DUKTAPE}/duktape.c", f"-I{DUKTAPE}", "-lm"], 2500),
    "branchy": ([SOURCES / "branchy.c"], 80000),
}


def build_variants(sources: list[object], training: list[object]) -> None:
    def compile_as(name: str, *flags: str) -> None:
        if not Path(name).exists():
            output_of("clang", "-O2", "-g", "-fdebug-info-for-profiling", "-Wl,--emit-relocs", *flags, *sources,
                      "-o", name)

    compile_as("plain")
    compile_as("instrumented", "-fprofile-generate")
    output_of("env", "LLVM_PROFILE_FILE=counts.raw", "./instrumented", *training)
    output_of("llvm-profdata", "merge", "counts.raw", "-o", "counts.data")
    compile_as("clang-instrumented", "-fprofile-use=counts.data")

    output_of(WHYSLOW, "burst", "--", "./plain", *training)
    output_of(WHYSLOW, "export", "--format", "llvm-sample", "-o", "samples.txt")
    output_of("llvm-profdata", "merge", "--sample", "samples.txt", "-o", "samples.data")
    compile_as("clang-bursts", "-fprofile-sample-use=samples.data")

    for before, after in (("plain", "bolt-bursts"), ("clang-bursts", "both-bursts")):
        if before != "plain":
            output_of(WHYSLOW, "burst", "--", f"./{before}", *training)
        output_of(WHYSLOW, "export", "--format", "bolt", "-o", "edges.txt")
        output_of("llvm-bolt-19", before, "--aggregate-only", "--pa", "-p", "edges.txt", "-o", "edges.fdata")
        output_of("llvm-bolt-19", before, "-data", "edges.fdata", "-reorder-blocks=ext-tsp",
                  "-reorder-functions=cdsort", "-split-functions", "-o", after)


def measure(program: str, runs: int) -> None:
    sources, rounds = PROGRAMS[program]
    (WORK / f"pgo-{program}").mkdir(parents=True, exist_ok=True)
    os.chdir(WORK / f"pgo-{program}")
    if not Path("both-bursts").exists():
        build_variants(sources, training=[1, 10 * rounds])

    trial = ["2", str(rounds // 3)]
    variants = ["plain", "clang-instrumented", "clang-bursts", "bolt-bursts", "both-bursts"]
    assert len({output_of(f"./{name}", *trial) for name in variants}) == 1
    times = [{name: timed([f"./{name}", *trial]).wall_s for name in variants} for _ in range(runs)]
    gains = {name: statistics.median(took["plain"] / took[name] for took in times) - 1 for name in variants[1:]}
    for name, gain in gains.items():
        print(f"{program:8} {name:20} {1 + gain:.2f}x  {gain / gains[variants[1]]:4.0%} of the instrumented gain")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--runs", type=int, default=15)
    arguments = parser.parse_args()
    for program in arguments.programs:
        measure(program, arguments.runs)


if __name__ == "__main__":
    main()
