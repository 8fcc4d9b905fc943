"""Inferred calls, against what programs count and time of themselves."""

import pytest
from harness import ask, build, record, whyslow


def context_of(function, *arguments):
    found = [c for c in ask("latency", *arguments)["contexts"] if c["stack"][-2:] == ["main", function]]
    assert len(found) == 1
    return found[0]


def assert_matches(context, truth):
    assert context["calls"] == pytest.approx(truth["calls"], rel=0.1)
    assert context["total_ns"] == pytest.approx(truth["total_ns"], rel=0.15)
    assert context["low_ns"] <= 1.01 * truth["total_ns"] <= 1.02 * context["high_ns"]


def build_delays():
    library = build("delays_library.c", "-shared", "-fPIC", output="libcodec.so")
    return build("delays.c", library)


@pytest.mark.parametrize("mode, function", [("back-to-back", "back_to_back"), ("naps", "nap"), ("deep", "deep")])
def test_calls_are_counted_and_timed(mode, function):
    truth = record(build("calls.c"), mode)
    assert_matches(context_of(function), truth)


def test_syscall_stacks_count_short_calls():
    program = build("calls.c")
    truth = record(program, "writes", options=["--syscalls", "--stack-budget", "0"])
    context = context_of("write_record")
    assert context["calls"] == pytest.approx(truth["calls"], rel=0.1)
    assert context["low_ns"] <= truth["total_ns"] <= context["high_ns"]

    record(program, "writes", options=["--syscalls", "--stack-budget", "50"])
    assert context_of("write_record")["count"] != "trusted"

    record(program, "writes")
    assert all(c["count"] != "trusted" for c in ask("latency")["contexts"] if c["function"] == "write_record")


@pytest.mark.parametrize("mode", ["batches", "wrapped", "alternating", "inlined"])
def test_batches_of_short_calls_are_doubted_silent_and_add_up(mode):
    record(build("short_calls.c"), mode)
    answer = ask("latency")
    assert {c["count"] for c in answer["contexts"] if c["function"].startswith("brief")} <= {"merged", "short"}
    assert "vary widely" not in " ".join(whyslow("report").stdout.split())
    assert answer["paths"][0]["function"].startswith("brief")
    for path in answer["paths"]:
        assert path["total_ns"] <= sum(c["total_ns"] for c in answer["contexts"] if c["function"] == path["function"])


def test_layers_and_filters():
    truth = record(build_delays(), 20)
    assert_matches(context_of("serve"), {"calls": 20, "total_ns": truth["serve_ns"]})

    answer = ask("latency", "--function", "codec_encode", "--min", "10%")
    assert {"codec_encode", "codec_checksum"} <= {c["function"] for c in answer["contexts"]}
    assert all("codec_encode" in c["stack"] and 10 * c["total_ns"] >= answer["total_ns"] - 10
               for c in answer["contexts"])
    assert max(answer["layers"], key=lambda layer: layer["with_system_ns"])["name"] == "libcodec.so"
    assert sum(layer["self_ns"] for layer in answer["layers"]) == answer["total_ns"]

    text = whyslow("latency", "--function", "query").stdout
    assert "main > serve > query" in text and "read_page" in text and "tokenize" not in text


@pytest.mark.parametrize("function, kind", [("codec_checksum", "cpu"), ("check_row", "sleep")])
def test_baseline_names_the_delay(function, kind):
    program = build_delays()
    record(program, 40, trace="old.trace")
    record(program, 40, function, kind)
    answer = ask("latency", "--baseline", "old.trace")
    assert [answer[key][0]["function"] for key in ("changes", "paths", "contexts")] == [function] * 3
    assert f"{function}: " in whyslow("latency", "--baseline", "old.trace").stdout


def test_baseline_tells_more_calls():
    program = build_delays()
    record(program, 15, trace="old.trace")
    record(program, 45)
    changes = ask("latency", "--baseline", "old.trace")["changes"]
    assert next(c for c in changes if c["function"] == "read_page")["change"].startswith("more")


def test_report_mentions_variation():
    record(build("calls.c"), "varied")
    text = " ".join(whyslow("report").stdout.split())
    assert "Calls of varied from main vary widely" in text
    assert "whyslow compare --execution varied" in text


def test_bad_input():
    record(build("calls.c"), "naps")
    assert "Did you mean nap?" in whyslow("latency", "--function", "napp", status=1).stderr
    assert "too few stacks" in whyslow("latency", "--from", "100ms", "--to", "100.1ms", status=1).stderr
    assert "--min" in whyslow("latency", "--min", "150%", status=2).stderr
    assert "absent.trace" in whyslow("latency", "--baseline", "absent.trace", status=1).stderr
