"""Predictions from real recordings. Each is set against the recording's own replay."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ask, build, record, whyslow
from services import attached, http_client, nginx, node, repeat


def left_of(estimate):
    return estimate["predicted_ns"] / estimate["replayed_ns"]


def predict(*arguments):
    answer = ask("whatif", *arguments)
    assert answer["low_ns"] <= answer["predicted_ns"] <= answer["high_ns"]
    return answer


def record_undisturbed(*command):
    """A replay keeps the time that other programs took, so this program goes before them."""
    return record("chrt", "--rr", "1", *command)


def test_only_the_slower_side_of_a_barrier_gains():
    record_undisturbed("taskset", "-c", "0", build("fixable.c"), "barrier", "none", "0")
    plain = predict("--cpus", "2")
    assert (plain["recorded_cpus"], plain["cpus"]) == (1, 2)
    # Of 14 parts, `render` has 10 beside the 7 of `prepare`, and `combine` has 4.
    gains = {function: 1 - predict("--cpus", "2", "--speedup", f"{function}=100")["predicted_ns"]
             / plain["predicted_ns"] for function in ("prepare", "render", "combine")}
    assert gains == pytest.approx({"prepare": 0, "render": 3 / 14, "combine": 4 / 14}, abs=0.08)
    assert predict("--cpus", "2", "--speedup", "render=100")["next"]["function"] == "prepare"


def test_a_sleep_under_a_lock_limits_any_number_of_cpus():
    record(build("fixable.c"), "mutex", "none", "0")
    assert predict("--cpus", "16", "--speedup", "render=100")["predicted_ns"] > 0.8 * 4 * 45 * 2e6
    assert predict("--cpus", "16", "--speedup", "await_reply=100")["predicted_ns"] < (
        predict("--cpus", "16")["predicted_ns"] * 0.7)


def test_a_worker_that_times_out_meanwhile_would_get_its_job_sooner():
    record(build("dozer.c"))
    assert left_of(predict("--speedup", "prepare=100")) < 0.4


def test_ranking_and_mistakes():
    record(build("fixable.c"), "sleep", "none", "0")
    answer = predict()
    gains = {row["function"]: row["gain_ns"] for row in answer["functions"]}
    assert list(gains.values()) == sorted(gains.values(), reverse=True)
    assert gains["await_reply"] >= 120 * 2e6
    half = predict("--speedup", "await_reply=50%")
    assert half["replayed_ns"] - half["predicted_ns"] == pytest.approx(gains["await_reply"] / 2, rel=0.02)
    finding = next(row for row in ask("report")["findings"] if row["function"] == "await_reply")
    assert finding["gain_ns"] == pytest.approx(gains["await_reply"], rel=0.1)
    assert "await_reply" in whyslow("whatif").stdout

    assert "Did you mean await_reply" in whyslow("whatif", "--speedup", "await_repl=50", status=1).stderr
    for flag in "await_reply=101", "await_reply=-1", "await_reply=nan", "await_reply=":
        assert "from 0 to 100" in whyslow("whatif", "--speedup", flag, status=2).stderr
    assert "FUNCTION=PERCENT" in whyslow("whatif", "--speedup", "await_reply", status=2).stderr
    assert "--cpus" in whyslow("whatif", "--cpus", "0", status=2).stderr


def test_a_service_keeps_its_arrivals():
    record_undisturbed(build("queueing.c"), "0")
    requests = predict("--speedup", "compact=100")["executions"]
    assert requests["count"] == 400
    assert left_of(requests["p99"]) < 0.8
    # The client asks every 1.5 ms, however fast the answers come.
    assert predict("--speedup", "serve=100")["predicted_ns"] > 399 * 1.5e6


def test_requests_overtake_each_other_on_event_loops_behind_a_proxy():
    with node() as (backend, inner), nginx(f"location / {{ proxy_pass http://127.0.0.1:{inner}; }}") as (proxy, port):
        # Some requests arrive late in each stall, when earlier ones are still open.
        loads = [("/hash", 3, 0.25)] + [("/", 4 + 40 // n, 0.015 * n) for n in range(1, 13)]
        with attached("-p", f"{backend},{proxy}"), ThreadPoolExecutor(len(loads)) as pool:
            list(pool.map(lambda load: repeat(http_client(port, load[0]), *load[1:]), loads))
    finding = next(finding for finding in ask("report")["findings"] if "PBKDF2" in str(finding["stack"]))
    function = next(frame for frame in finding["stack"] if "PBKDF2" in frame)
    for service in port, inner:
        left = [left_of(predict("--service", service, "--speedup", f"{function}={percent}")["executions"]["p99"])
                for percent in (50, 100)]
        assert left == pytest.approx([0.5, 0], abs=0.15)
