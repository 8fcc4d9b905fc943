"""What recording costs a Go program that hands work over a channel, with and without --goroutines. Run as root."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
WHYSLOW = os.environ.get("WHYSLOW", str(HERE.parent / "build" / "whyslow"))
REPEATS = 3


def time_hand_over(*command: str) -> int:
    return int(subprocess.run(command, check=True, capture_output=True).stdout)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program, trace = f"{folder}/hand_over", f"{folder}/trace"
        subprocess.run(["go", "build", "-o", program, HERE / "hand_over.go"], check=True)
        record = [WHYSLOW, "record", "-o", trace]
        ways: list[list[str]] = [[], [*record, "--"], [*record, "--goroutines", "--"]]
        print("ns a hand-over  record  record --goroutines  (time against native)")
        for rounds in ("0", "100000"):
            runs = [[time_hand_over(*way, program, rounds) for way in ways] for _ in range(REPEATS)]
            plain, followed = (statistics.median(run[way] / run[0] for run in runs) for way in (1, 2))
            print(f"{statistics.median(run[0] for run in runs):14.0f}  {plain:6.2f}  {followed:19.2f}")


if __name__ == "__main__":
    main()
