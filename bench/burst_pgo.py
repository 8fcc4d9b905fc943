"""The speed-up that a burst profile gives clang and BOLT, beside clang's own instrumentation. Needs root.

Usage: bench/burst_pgo.py [--runs N]
"""

import argparse
import os
import statistics

from bursts import SOURCES, WHYSLOW, WORK, output_of, timed

COMPILE = ["clang", "-O2", "-g", "-fdebug-info-for-profiling", "-Wl,--emit-relocs", str(SOURCES / "branchy.c")]
TRAINING = ["1", "300000"]
TRIAL = ["2", "40000"]


def build_variants() -> None:
    output_of(*COMPILE, "-o", "plain")
    output_of(*COMPILE, "-fprofile-generate", "-o", "instrumented")
    output_of("env", "LLVM_PROFILE_FILE=counts.raw", "./instrumented", *TRAINING)
    output_of("llvm-profdata", "merge", "counts.raw", "-o", "counts.data")
    output_of(*COMPILE, "-fprofile-use=counts.data", "-o", "clang-instrumented")

    output_of(WHYSLOW, "burst", "--", "./plain", *TRAINING)
    output_of(WHYSLOW, "export", "--format", "llvm-sample", "-o", "samples.txt")
    output_of("llvm-profdata", "merge", "--sample", "samples.txt", "-o", "samples.data")
    output_of(*COMPILE, "-fprofile-sample-use=samples.data", "-o", "clang-bursts")

    output_of(WHYSLOW, "export", "--format", "bolt", "-o", "edges.txt")
    output_of("llvm-bolt-19", "--aggregate-only", "--pa", "-p", "edges.txt", "-o", "edges.fdata", "plain")
    output_of("llvm-bolt-19", "plain", "-data", "edges.fdata", "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort",
              "-split-functions", "-o", "bolt-bursts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    runs = parser.parse_args().runs
    WORK.mkdir(parents=True, exist_ok=True)
    os.chdir(WORK)
    build_variants()

    variants = ["plain", "clang-instrumented", "clang-bursts", "bolt-bursts"]
    assert len({output_of(f"./{name}", *TRIAL) for name in variants}) == 1
    rounds = [{name: timed([f"./{name}", *TRIAL]).wall_s for name in variants} for _ in range(runs)]
    gains = {name: statistics.median(times["plain"] / times[name] for times in rounds) - 1 for name in variants[1:]}
    for name, gain in gains.items():
        print(f"{name:20} {1 + gain:.2f}x  {gain / gains['clang-instrumented']:.0%} of the instrumented gain")


if __name__ == "__main__":
    main()
