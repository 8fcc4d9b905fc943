"""What markers add to each execution, beside bpftrace. Run it as root, after scripts/build."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHYSLOW = os.environ.get("WHYSLOW", str(ROOT / "build/whyslow"))
ROUNDS = 3
FUNCTIONS = ["plain_start", "push_start", "stack_guard", "plain_pointed", "push_pointed"]


def bpftrace(begin: str, end: str, command: str) -> list[str]:
    script = f"{begin} {{ @start[tid] = nsecs; }} {end} {{ @took = hist(nsecs - @start[tid]); }}"
    return ["bpftrace", "-q", "-e", script, "-c", command]


def time_ns(command: list[str]) -> int:
    """The program's own measure of one execution."""
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return int(printed.split("took ")[1].split()[0])


def compare(label: str, ours: list[str], theirs: list[str]) -> None:
    pairs = [(time_ns(ours), time_ns(theirs)) for _ in range(ROUNDS)]
    ratios = [mine / other for mine, other in pairs]
    print(f"{label:14} whyslow {statistics.median(pair[0] for pair in pairs) / 1000:5.1f} us"
          f"  bpftrace {statistics.median(pair[1] for pair in pairs) / 1000:5.1f} us"
          f"  ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/marker_cost"
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-fstack-protector-strong", f"-I{ROOT}/tests/live/programs",
                        str(ROOT / "bench/marker_cost.c"), "-o", program], check=True)
        record = [WHYSLOW, "record", "-o", f"{folder}/trace"]
        compare("USDT", [*record, "--begin", "usdt:app:begin", "--end", "usdt:app:end", "--", program],
                bpftrace(f"usdt:{program}:app:begin", f"usdt:{program}:app:end", program))
        for function in FUNCTIONS:
            compare(function, [*record, "--execution", function, "--", program],
                    bpftrace(f"uprobe:{program}:{function}", f"uretprobe:{program}:{function}", program))


if __name__ == "__main__":
    main()
