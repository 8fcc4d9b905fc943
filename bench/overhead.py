"""What recording costs: native, whyslow and perf in turn, on the same workload. Needs root.

Usage: bench/overhead.py [--runs N] [--without-perf] [--bystander] [--options='FLAGS'] [WORKLOAD...]

The machine's speed drifts, so each recorded turn lies between two native ones, in which no recorder is loaded. The
second of those against the first is the control, and must come out as 1.00.
"""

import argparse
import json
import math
import os
import re
import shlex
import statistics
import tempfile
import time

from turns import RECORDERS, TRACE, Recorded, Turns, turns_of
from workloads import WHYSLOW, WORKLOADS, Batch, Steady, shell

STEADY_ROUNDS = 31
BATCH_ROUNDS = 9
ROUNDS_FOR_EACH_OF_PERF = 3  # Its turns write hundreds of megabytes.


def interval(ratios: list[float]) -> str:
    """For the median, by the sign test, which assumes nothing about the shape of the noise."""
    count = len(ratios)
    outside = sum(sum(math.comb(count, i) for i in range(rank + 1)) <= 0.025 * 2**count for rank in range(count))
    if not outside:
        return f"{count} rounds are too few for an interval"
    return f"95% interval {ratios[outside - 1]:.3f} to {ratios[-outside]:.3f} from {count} rounds"


def result_line(name: str, ratios: list[float], costs: str = "") -> str:
    ratios, quarter = sorted(ratios), len(ratios) // 4
    return (f"  {name:8}{statistics.median(ratios):.3f}x (middle half {ratios[quarter]:.2f} to "
            f"{ratios[-1 - quarter]:.2f}), {costs}{interval(ratios)}")


def describe_costs(turns: list[Recorded]) -> str:
    median = {key: statistics.median(getattr(turn, key) for turn in turns)
              for key in ("recorder_cpu_s", "peak_mib", "finish_s", "whole_s")}
    return (f"recorder {median['recorder_cpu_s']:.2f} s of CPU and {median['peak_mib']:.0f} MiB, "
            f"done {median['finish_s']:.2f} s after the exit, {median['whole_s']:.2f} s in all, ")


def describe_whyslow() -> str:
    info = json.loads(shell(f"{shlex.quote(str(WHYSLOW))} info --json {TRACE}"))
    return (f"{info['events']:,} events, lost {info['lost_events']} events and {info['lost_stacks']} stacks, "
            f"{info['whole_stack_share']:.2%} whole stacks")


def describe_perf(turn: Recorded, with_report: bool) -> str:
    lost = re.search(r"lost ([\d.]+%)", turn.messages)
    text = f"lost {lost[1] if lost else 'no'} samples"
    if with_report:
        began = time.time()
        shell(f"timeout 20 perf report --stdio -i {TRACE} >/dev/null 2>&1 || true")
        text += f", then perf report took {time.time() - began:.1f} s (it is stopped at 20)"
    return text


def describe_last(recorder: str, turns: list[Recorded], workload: Batch | Steady) -> str:
    text = f"{os.path.getsize(TRACE) / 1e6:.2f} MB, "
    text += describe_whyslow() if recorder == "whyslow" else describe_perf(turns[-1], workload.times_report)
    shares = [turn.steady_cpu_share for turn in turns if turn.steady_cpu_share is not None]
    return text + (f", {statistics.median(shares):.1%} of a CPU once started" if shares else "")


def compare(name: str, recorder: str, player: Turns, count: int) -> None:
    natives, controls, ratios, turns = [], [], [], []
    for _ in range(count):
        before, turn, after = player.native(), player.recorded(recorder), player.native()
        natives += [before, after]
        controls.append(after / before)
        ratios.append(turn.cost_s / statistics.mean((before, after)))
        turns.append(turn)
    if recorder == "whyslow":
        print(f"{name}: native takes {statistics.median(natives):.3f} s\n{result_line('native', controls)}")
    print(result_line(recorder, ratios, describe_costs(turns)))
    print(f"{'':10}{describe_last(recorder, turns, WORKLOADS[name])}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, help=f"{STEADY_ROUNDS} for a server, {BATCH_ROUNDS} for whole runs")
    parser.add_argument("--without-perf", action="store_true")
    parser.add_argument("--bystander", action="store_true", help="record an idle process, and not the workload")
    parser.add_argument("--options", type=shlex.split, default=[], help="for whyslow")
    parser.add_argument("workloads", nargs="*", help=" ".join(WORKLOADS))
    arguments = parser.parse_args()
    RECORDERS["whyslow"] += arguments.options
    for name in arguments.workloads or WORKLOADS:
        workload = WORKLOADS[name]
        count = arguments.runs or (STEADY_ROUNDS if isinstance(workload, Steady) else BATCH_ROUNDS)
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o777)
            os.chdir(folder)
            shell(workload.setup)
            with turns_of(workload, arguments.bystander) as player:
                compare(name, "whyslow", player, count)
                if not arguments.without_perf:
                    compare(name, "perf", player, math.ceil(count / ROUNDS_FOR_EACH_OF_PERF))


if __name__ == "__main__":
    main()
