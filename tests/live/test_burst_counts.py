"""What bursts count, and what compilers make of it."""

import json
import re
from pathlib import Path

import pytest
from harness import PROGRAMS, WHYSLOW, ask, build, folded, record, run, time_under, whyslow

COUNT_EDGES = WHYSLOW.parent / "tests/count_edges"
SOURCE = PROGRAMS / "burst_counts.c"


def burst(*command, options=()):
    whyslow("burst", "--burst", "300us", "--period", "4ms", *options, "--", *command)
    return ask("edges")


def row_at(rows, remark):
    line = next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if remark in text)
    return next(row for row in rows if row["file"].endswith(SOURCE.name) and row["line"] == line)


def calls_to(answer, callee):
    return sum(call["count"] for call in answer["calls"] if call["callee"] == callee)


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_whole_run_equals_single_steps(linking):
    verdict = json.loads(run(COUNT_EDGES, "check", build("burst_hazards.c", linking), "once").stderr)
    assert verdict["differences"] == 0 and verdict["edges"] > 500


def test_branches_loops_and_targets():
    answer = burst(build(SOURCE), options=["--period", "12ms"])
    branch = row_at(answer["branches"], "the branch")
    directions = branch["taken"], branch["not_taken"]
    assert min(directions) / sum(directions) == pytest.approx(0.2, abs=0.01)
    assert row_at(answer["loops"], "the loop")["trips"] == pytest.approx(7, abs=0.05)
    call = row_at(answer["indirect"], "the call")
    assert {target["function"]: round(target["count"] / call["count"], 2) for target in call["targets"]} == {
        "usual": 0.75, "unusual": 0.25}
    assert answer["coverage"]["covered_ns"] > 0.7 * answer["coverage"]["cpu_ns"]
    assert not answer["coverage"]["too_low"]

    text = whyslow("edges", "--function", "decide").stdout
    assert re.search(r"75% +-> usual", text) and "Loops" not in text
    assert "decide" in whyslow("edges", "--function", "decied", status=1).stderr

    samples = folded("cpu")
    assert time_under(samples, "decide_for") > 0.8 * time_under(samples)


def test_threads_take_turns_by_cpu_use():
    truth = record(build(SOURCE), "threads", options=["--period", "4ms"], verb="burst")
    heavy, light = (calls_to(ask("edges", "--thread", name), "decide") for name in ("heavy", "light"))
    assert heavy / (heavy + light) == pytest.approx(truth["heavy"] / sum(truth.values()), abs=0.1)


def test_code_after_a_system_call_counts_like_code_before():
    answer = burst(build(SOURCE), "syscalls")
    assert calls_to(answer, "usual") / calls_to(answer, "unusual") == pytest.approx(1, abs=0.2)


def test_children_are_followed_and_time_can_be_chosen():
    answer = burst("sh", "-c", f"{build(SOURCE)}; {build('burst_throws.cpp')} 200000; true")
    assert {"burst_counts", "burst_throws"} <= {call["module"] for call in answer["calls"]}
    assert "burst_throws" not in {call["module"] for call in ask("edges", "--to", "300ms")["calls"]}


def test_short_processes_share_their_translations():
    """No run is long enough to translate itself, and each has its files at other addresses."""
    query = "SELECT sum(value * 7919 % 1009) FROM generate_series(1, 300000)"
    whyslow("burst", "--budget", "30", "--", "sh", "-c", f'for run in $(seq 80); do sqlite3 :memory: "{query}"; done')
    coverage = ask("edges")["coverage"]
    # The first runs always go on translating, and more of them under a sanitizer.
    assert coverage["unready_ns"] < coverage["covered_ns"]


def test_server_is_counted_through_its_waits():
    truth = record(build(SOURCE), "server", options=["--budget", "50"], verb="burst")
    answer = ask("edges", "--thread", "server")
    assert calls_to(answer, "usual") / calls_to(answer, "unusual") == pytest.approx(1, abs=0.1)
    assert calls_to(answer, "usual") / truth["steps"] == pytest.approx(1, abs=0.5)


def test_budget_sets_the_rate():
    def bursts_a_second(budget):
        whyslow("burst", "--budget", budget, "--", build(SOURCE))
        answer = ask("edges")
        return answer["bursts"] / answer["coverage"]["cpu_ns"]

    assert bursts_a_second("40%") > 3 * bursts_a_second("4")


def test_low_coverage_is_said_first():
    answer = burst(build("burst_hazards.c", "-fexceptions"), "generated")
    assert answer["coverage"]["too_low"]
    for command in (["edges"], ["export", "--format", "bolt"], ["export", "--format", "llvm-sample"]):
        assert whyslow(*command).stderr.startswith("whyslow: warning: these counts are not to be trusted")


def test_cache_is_filled_from_an_earlier_trace():
    program = build(SOURCE)
    burst(program)
    Path("whyslow.trace").rename("earlier.trace")
    assert calls_to(burst(program, options=["--prefill", "earlier.trace"]), "usual") > 0
    assert calls_to(burst(program, options=["--no-prefill"]), "usual") > 0
    assert "missing.trace" in whyslow("burst", "--prefill", "missing.trace", "--", program, status=1).stderr


def test_llvm_and_bolt_take_the_profile():
    compile_it = ["clang", "-O2", "-g", "-fdebug-info-for-profiling", "-D_GNU_SOURCE", "-pthread", SOURCE]
    run(*compile_it, "-Wl,--emit-relocs", "-o", "program")
    burst("./program")

    whyslow("export", "--format", "llvm-sample", "-o", "profile.txt")
    run("llvm-profdata", "merge", "--sample", "profile.txt", "-o", "profile.data")
    code = run(*compile_it, "-fprofile-sample-use=profile.data", "-S", "-emit-llvm", "-o", "-").stdout
    weights = [(int(a), int(b)) for a, b in re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)}', code)]
    assert any(min(pair) / sum(pair) == pytest.approx(0.2, abs=0.02) for pair in weights if sum(pair) > 1000)

    whyslow("export", "--format", "bolt", "-o", "profile.bolt")
    converted = run("llvm-bolt-19", "--aggregate-only", "--pa", "-p", "profile.bolt", "-o", "profile.fdata",
                    "program").stdout
    assert re.search(r"mismatching disassembled function contents: \d+ \(0\.0%\)", converted)
    assert re.search(r"1 decide/1 \w+ 1 usual/1 0 0 [1-9]", Path("profile.fdata").read_text())
    run("llvm-bolt-19", "program", "-data", "profile.fdata", "-reorder-blocks=ext-tsp", "-o", "bolted")
    run("./bolted")
