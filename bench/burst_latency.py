"""Request latency in a program's first second, with and without filling the code cache in advance. Needs root.

Usage: bench/burst_latency.py [--runs N]
"""

import argparse
import json
import statistics

from bursts import SOURCES, WHYSLOW, WORK, made, output_of, under_bursts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    runs = parser.parse_args().runs
    program = [made("requests", lambda path: output_of("gcc", "-O2", SOURCES / "requests.c", "-o", path))]
    earlier = str(WORK / "earlier.trace")
    output_of(WHYSLOW, "burst", "-o", earlier, "--period", "2ms", "--", *program)
    commands = {
        "native": program,
        "--no-prefill": under_bursts(program, ["--no-prefill"]),
        "default": under_bursts(program, []),
        "--prefill TRACE": under_bursts(program, ["--prefill", earlier]),
    }
    rounds = [{name: json.loads(output_of(*command)) for name, command in commands.items()} for _ in range(runs)]
    for name in commands:
        medians = {key: statistics.median(result[name][key] for result in rounds) for key in rounds[0][name]}
        print(f"{name:16}", *(f"{key} {value:7.0f} " for key, value in medians.items()))


if __name__ == "__main__":
    main()
