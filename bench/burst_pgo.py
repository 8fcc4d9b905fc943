"""The speed-up that a burst profile gives clang and BOLT, beside clang's own instrumentation. Needs root.

Usage: bench/burst_pgo.py [--runs N] [--bolt] [PROGRAM...]. Builds are kept in build/bench-bursts/pgo-PROGRAM.
"""

import argparse
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bursts import SOURCES, WHYSLOW, WORK, output_of, timed

DUKTAPE = "/usr/share/duktape"


@dataclass
class Program:
    sources: list[object]
    training: list[str]  # Arguments for about ten seconds,
    trial: list[str]  # and for other work that takes a third of one.


def debian_source(package: str) -> None:
    """Unpacks it into `source`. apt gets lists of its own, so that the machine's stay as they are."""
    Path("apt/partial").mkdir(parents=True, exist_ok=True)
    binaries = Path("/etc/apt/sources.list.d/debian.sources").read_text()
    Path("debian.sources").write_text(binaries.replace("Types: deb", "Types: deb-src"))
    apt = ["apt-get", "-qq", f"-oDir::Etc::SourceParts={Path.cwd()}", "-oDir::Etc::SourceList=/dev/null",
           f"-oDir::State::Lists={Path.cwd()}/apt", f"-oDir::Cache={Path.cwd()}/apt"]
    output_of(*apt, "update")
    output_of(*apt, "source", "--download-only", package)
    output_of("dpkg-source", "--no-check", "-x", next(Path().glob("*.dsc")), "source")


def sqlite() -> Program:
    if not Path("source").exists():
        debian_source("sqlite3")
    if not Path("source/shell.c").exists():
        output_of("sh", "-c", "cd source && ./configure --disable-tcl && make sqlite3.c shell.c")
    script = (SOURCES / "orders.sql").read_text()
    Path("training.sql").write_text(script * 150)
    Path("trial.sql").write_text(script.replace("20000", "30000").replace("7919", "6007") * 3)
    return Program(["source/shell.c", "source/sqlite3.c", "-lm"], [":memory:", ".read training.sql"],
                   [":memory:", ".read trial.sql"])


PROGRAMS: dict[str, Callable[[], Program]] = {
    "sqlite": sqlite,
    "duktape": lambda: Program([SOURCES / "script.c", f"{DUKTAPE}/duktape.c", f"-I{DUKTAPE}", "-lm"], ["1", "25000"],
                               ["2", "800"]),
    "branchy": lambda: Program([SOURCES / "branchy.c"], ["1", "800000"], ["2", "27000"]),
}


def compile_as(program: Program, name: str, *flags: str) -> None:
    if not Path(name).exists():
        output_of("clang", "-O2", "-gline-tables-only", "-fdebug-info-for-profiling", "-Wl,--emit-relocs", *flags,
                  *program.sources, "-o", name)


def train(program: Program, name: str) -> None:
    if not Path(f"{name}.trace").exists():
        output_of(WHYSLOW, "burst", "--budget", 50, "-o", f"{name}.trace", "--", f"./{name}", *program.training)


def build_from_counters(program: Program) -> None:
    compile_as(program, "instrumented", "-fprofile-generate")
    if not Path("counts.data").exists():
        output_of("env", "LLVM_PROFILE_FILE=counts.raw", "./instrumented", *program.training)
        output_of("llvm-profdata", "merge", "counts.raw", "-o", "counts.data")
    compile_as(program, "clang-instrumented", "-fprofile-use=counts.data")


def build_from_bursts(program: Program) -> None:
    compile_as(program, "plain")
    train(program, "plain")
    output_of(WHYSLOW, "export", "plain.trace", "--format", "llvm-sample", "-o", "samples.txt")
    output_of("llvm-profdata", "merge", "--sample", "samples.txt", "-o", "samples.data")
    compile_as(program, "clang-bursts", "-fprofile-sample-use=samples.data")


def build_with_bolt(program: Program, before: str, after: str) -> str:
    train(program, before)
    output_of(WHYSLOW, "export", f"{before}.trace", "--format", "bolt", "-o", "edges.txt")
    output_of("llvm-bolt-19", before, "--aggregate-only", "--pa", "-p", "edges.txt", "-o", "edges.fdata")
    output_of("llvm-bolt-19", before, "-data", "edges.fdata", "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort",
              "-split-functions", "-o", after)
    return after


def measure(name: str, runs: int, uses_bolt: bool) -> None:
    (WORK / f"pgo-{name}").mkdir(parents=True, exist_ok=True)
    os.chdir(WORK / f"pgo-{name}")
    program = PROGRAMS[name]()
    with ThreadPoolExecutor() as pool:
        for build in [pool.submit(build_from_counters, program), pool.submit(build_from_bursts, program)]:
            build.result()
    variants = ["plain", "clang-instrumented", "clang-bursts"]
    if uses_bolt:
        variants += [build_with_bolt(program, "plain", "bolt-bursts"),
                     build_with_bolt(program, "clang-bursts", "both-bursts")]

    assert len({output_of(f"./{variant}", *program.trial) for variant in variants}) == 1
    times = [{variant: timed([f"./{variant}", *program.trial]).wall_s for variant in variants} for _ in range(runs)]
    gains = {variant: statistics.median(took["plain"] / took[variant] for took in times) - 1
             for variant in variants[1:]}
    for variant, gain in gains.items():
        print(f"{name:8} {variant:20} {1 + gain:.2f}x  {gain / gains[variants[1]]:4.0%} of the instrumented gain")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--bolt", action="store_true", help="also optimise the binaries with BOLT")
    arguments = parser.parse_args()
    for name in arguments.programs:
        measure(name, arguments.runs, arguments.bolt)


if __name__ == "__main__":
    main()
