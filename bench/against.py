"""What this build adds to a storm of wake-ups, beside another build. Needs root.

Usage: bench/against.py OTHER_WHYSLOW

Whole runs drift by more than the difference. So both builds record a copy of the storm at once, on one CPU, and the
copies take turns of a few milliseconds. Each pays for the other's hooks as any bystander does, which cancels out.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import ROOT, WHYSLOW

ROUNDS = 6
TURNS = 60
STORM = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), "./turns"]


def take_turns(commands: list[list[str]]) -> list[list[int]]:
    players = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                                bufsize=0) for command in commands]
    times: list[list[int]] = [[] for _ in players]
    for _ in range(TURNS):
        for player, own_times in zip(players, times):
            assert player.stdin and player.stdout
            player.stdin.write(b".")
            own_times.append(int(player.stdout.readline()))
    for player in players:
        player.communicate()
    return times


def measure(other: Path) -> None:
    subprocess.run(["gcc", "-O2", "-g", "-pthread", ROOT / "bench/storm_turns.c", "-o", "turns"], check=True)
    points = []
    for index in range(ROUNDS):
        native_ns = statistics.median(take_turns([STORM])[0])
        # Which starts first decides whose hooks run first.
        order = 1 if index % 2 else -1
        builds = [[str(build), "record", "-o", name, "--", *STORM]
                  for name, build in (("ours", WHYSLOW), ("theirs", other))]
        ours, theirs = take_turns(builds[::order])[::order]
        points.append(100 * statistics.median(a - b for a, b in zip(ours, theirs)) / native_ns)
    print(f"This build adds {statistics.median(points):.1f} points of the native time "
          f"({min(points):.1f} to {max(points):.1f} in {ROUNDS} rounds)")


if __name__ == "__main__":
    other_build = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        measure(other_build)
