"""`hot` on planted stalls, on software events, and on a simulated instruction counter."""

import json
import os
import shutil
import statistics
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, ask, build, record, run, whyslow

SOURCE = (PROGRAMS / "stalls.c").read_text().splitlines()
SIMULATOR = ROOT / "build/tests/simulate_counters"


def line_of(kernel):
    return next(number for number, text in enumerate(SOURCE, 1) if text.endswith(f"/* {kernel} */"))


def assert_totals(profile, unit="ns"):
    for table in ("functions", "lines", "instructions"):
        for figure in ("raw", "self"):
            assert sum(row[f"{figure}_{unit}"] for row in profile[table]) == profile[f"total_{unit}"] > 0


@pytest.mark.parametrize("kernel", ["inlined", "before_return", "before_branch", "rare_before_join", "indirect_call",
                                    "tail_call", "in_switch", "rep_movsb", "long_line"])
def test_stall_lands_on_its_line(kernel):
    program = build("stalls.c")
    truth = record(program, kernel, 300)
    program.unlink()
    profile = ask("hot")
    assert_totals(profile)
    on_line = [row for row in profile["lines"] if row["file"].endswith("stalls.c") and row["line"] == line_of(kernel)]
    assert sum(row["self_ns"] for row in on_line) >= 0.7 * truth["stall_ns"]


def test_annotation_with_and_without_source():
    source = Path(shutil.copy(PROGRAMS / "stalls.c", ".")).resolve()
    record(build(source), "inlined", 200)
    assert "follow, inlined in inlined" in whyslow("hot").stdout
    annotation = ask("hot", "--annotate", "follow")["annotation"]
    hottest = max(annotation["pieces"][0]["instructions"], key=lambda instruction: instruction["self_ns"])
    assert hottest["text"].startswith("mov (") and hottest["line"] == line_of("inlined")
    assert "return FRESH(node->next);" in whyslow("hot", "--annotate", "follow").stdout

    source.write_text("\033[2Jwiped\n" * len(SOURCE))
    os.utime(source, (2**32, 2**32))
    text = whyslow("hot", "--annotate", "follow").stdout
    assert "has changed" in text and "wiped" in text and "\033" not in text
    source.unlink()
    assert "not on this machine" in whyslow("hot", "--annotate", "follow").stdout
    os.mkfifo(source)
    assert "regular file" in whyslow("hot", "--annotate", "follow").stdout
    assert "Did you mean follow" in whyslow("hot", "--annotate", "folow", status=1).stderr


def test_stripped_program():
    record(build("stalls.c", "-s"), "before_return", 200)
    loads = [row for row in ask("hot")["instructions"] if row["text"] == "mov (%rdi), %rax"]
    assert loads[0]["function"].startswith("stalls+0x") and loads[0]["self_ns"] > 5 * loads[0]["raw_ns"]
    assert "no line information" in whyslow("hot", "--annotate", loads[0]["function"]).stdout


def test_software_events():
    record(build("stalls.c"), "inlined", 300, options=["--event", "page-faults,task-clock"])
    assert ask("hot")["events"] == ["page-faults", "task-clock"]
    faults = ask("hot", "--event", "page-faults")
    assert_totals(faults, "count")
    assert faults["correction"]["exact_count"] == faults["total_count"]
    assert "random_ring" in [row["function"] for row in faults["functions"]]
    clock = ask("hot", "--event", "task-clock")
    follow = next(row for row in clock["functions"] if row["function"] == "follow")
    assert follow["self_count"] > 5 * follow["raw_count"]
    assert "it has page-faults, task-clock" in whyslow("hot", "--event", "cycles", status=1).stderr


def test_hardware_events_work_or_say_why():
    assert "Did you mean cycles" in whyslow("record", "--event", "cycle", "--", "true", status=2).stderr
    done = whyslow("record", "--event", "cycles,instructions", "--", build("stalls.c"), "divide", 200, status=None)
    if done.returncode == 0:
        assert_totals(ask("hot", "--event", "instructions"), "count")
    else:
        assert "no hardware counters" in done.stderr
        assert "no hardware counters" in whyslow("doctor", "--calibrate", status=1).stderr


def simulate(condition, cases, loop):
    printed = run(SIMULATOR, condition, cases, 1, build("loops.c", "-no-pie"), loop,
                  env={**os.environ, "SIMULATED_TRACE": "whyslow.trace"}).stdout
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.unprivileged
@pytest.mark.parametrize("loop", [0, 2, 4, 5, 6, 7])
def test_simulated_instruction_counts(loop):
    assert statistics.median(case["error"] for case in simulate("holds", 5, loop)) < 0.03
    assert "residual" in whyslow("hot", "--event", "instructions").stdout


@pytest.mark.unprivileged
def test_simulated_counts_stay_raw_when_the_model_fails():
    assert all(case["error"] <= case["raw_error"] + 0.02 for case in simulate("varying-loads", 5, 2))
    simulate("holds", 1, 2)
    profile = ask("hot", "--event", "instructions", "--skid", 3)
    assert profile["loops"][0]["verdict"] != "corrected"
    assert all(row["self_count"] == row["raw_count"] for row in profile["functions"])
    assert "kept raw" in whyslow("hot", "--event", "instructions", "--skid", 3).stdout
