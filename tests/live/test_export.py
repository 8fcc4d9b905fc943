"""Each format, as read by a program that users give it to."""

import base64
import json
import re
import zlib
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from consumers import FLAMEGRAPH, devtools, pprof, pprof_top
from harness import ask, build, folded, run, time_under, whyslow

STEP_NS = 125  # Of the times in the chrome format.
HOSTILE_FUNCTION = "</script><img onerror=x>;\ufffd"
HOSTILE_THREAD = '</script>;\\x0a\ufffd"'


@pytest.fixture
def truth():
    program = build("relay.c")
    program.write_bytes(program.read_bytes().replace(b"room_for_any_hostile_name_", b"</script><img onerror=x>;\xff"))
    done = whyslow("record", "--label", "zone=a", "--label", "service=old", "--", program, "hostile")
    return json.loads(re.search("{.*}", done.stderr)[0])


def walk(slices, path=()):
    for piece in slices:
        yield path + (piece["name"],), piece
        yield from walk(piece["children"], path + (piece["name"],))


def test_pprof_has_every_weight(truth):
    for weight in ("wall", "cpu", "wait", "criticality"):
        stacks, top = folded(weight), pprof_top(weight)
        assert sum(own for own, _ in top.values()) == time_under(stacks)
        assert top["work"][1] == time_under(stacks, "work") > 0
    assert "Type: wait" in pprof("-top", export=["--weight", "wait"])


def test_pprof_has_lines_build_ids_and_labels(truth):
    top = pprof_top("cpu")
    assert top[HOSTILE_FUNCTION][0] > 0
    assert top["inlined_step (inline)"][0] > 0

    source = (Path(__file__).parent / "programs/relay.c").read_text().splitlines()
    lines = pprof_top("cpu", "-lines")
    line = source.index("\tCOMPUTE_US(4000);") + 1
    assert max(lines, key=lambda name: lines[name][0]).endswith(f"relay.c:{line}")

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "relay").stdout)[1]
    assert f"File: relay\nBuild ID: {build_id}" in pprof("-top")

    tags = pprof("-tags", export=["--label", "service=a=b"])
    assert re.search(r"service: Total.*\n.*\(  100%\): a=b\n\n", tags)
    assert re.search(r"zone: Total.*\n.*: a\n", tags)
    assert f": {HOSTILE_THREAD}\n" in tags
    worker = pprof_top("cpu", f"-tagfocus=tid={truth['worker_tid']}")
    assert "digest" in worker and "prepare" not in worker


def test_chrome_states_and_flows(truth):
    parsed = devtools()
    tracks = {track["tid"]: track for track in parsed["tracks"]}
    for thread in ask("info")["threads"]:
        track = tracks[thread["tid"]]
        assert track["name"] == thread["name"]
        for state in ("running", "runnable", "blocked"):
            us = sum(piece["us"] for piece in track["slices"] if piece["name"] == state)
            assert us * 1000 == pytest.approx(thread[f"{state}_ns"], abs=STEP_NS * len(track["slices"]))
        assert all(len(path) == 1 or path[1] in ("wake", "create") for path, _ in walk(track["slices"]))

    worker = tracks[truth["worker_tid"]]
    assert worker["name"] == HOSTILE_THREAD
    assert "<" not in Path("trace.json").read_text()
    waits = [piece["args"] for piece in worker["slices"] if piece["args"].get("waker") == "relay"]
    assert Counter(wait.get("function") for wait in waits)["await"] >= truth["rounds"] / 2
    arrows = [end for start, end in parsed["flows"] if start["name"] == "wake" and start["tid"] == worker["pid"]]
    assert arrows.count({"tid": worker["tid"], "name": "running"}) == len(waits)


def test_chrome_calls_nest(truth):
    if whyslow("latency", "--help", status=None).returncode:
        assert '"cat":"call"' not in whyslow("export", "--format", "chrome").stdout
        return
    track = next(track for track in devtools()["tracks"] if track["name"] == f"{HOSTILE_THREAD} calls")
    paths = Counter(path[path.index("work"):] for path, _ in walk(track["slices"]) if "work" in path)
    assert paths["work",] == 1
    assert paths["work", "digest"] == pytest.approx(truth["rounds"], abs=5)
    assert paths["work", "digest", HOSTILE_FUNCTION] > 0
    assert ("work", HOSTILE_FUNCTION) not in paths


def test_chrome_honours_the_window(truth):
    track, = [t for t in devtools("--from", "50ms", "--to", "90ms", "--thread", truth["worker_tid"])["tracks"]
              if t["slices"] and not t["name"].endswith(" calls")]
    assert sum(piece["us"] for piece in track["slices"]) == pytest.approx(40_000)


def test_chrome_executions():
    whyslow("record", "--execution", "digest", "--", build("relay.c"))
    expected = [execution["duration_ns"] for execution in ask("executions")["executions"]]
    assert len(expected) == 25
    assert sorted(us * 1000 for us in devtools()["executions"]) == pytest.approx(sorted(expected), abs=STEP_NS)


def test_fatal_signal_is_not_what_a_deadlock_waited_for():
    whyslow("record", "--", build("holdups.c"), "killed", status=None)
    least_ns = ask("info")["duration_ns"] / 2
    events = json.loads(whyslow("export", "--format", "chrome").stdout)["traceEvents"]
    waits = [event["args"] for event in events if event["name"] == "blocked" and event["dur"] * 1000 > least_ns]
    assert [(wait["waited_for"], wait.get("waker")) for wait in waits] == [("thread", None)] * 3

    whyslow("report", "--html", "report.html")
    packed = dict(re.findall(r'id="data-(\w+)">(.*?)<', Path("report.html").read_text()))
    timeline, names = (json.loads(zlib.decompress(base64.b64decode(packed[name]))) for name in ("timeline", "names"))
    pieces = zip(timeline["pieces"]["duration"], timeline["pieces"]["wait"])
    ends = [names["names"][timeline["waits"]["end"][wait]] for ns, wait in pieces if ns > least_ns]
    assert ends == ["thread"] * 3


def test_flamegraph_reads_folded(truth):
    text = whyslow("export", "--format", "folded", "--weight", "cpu").stdout
    drawn = run("perl", FLAMEGRAPH, "--countname", "ns", input=text)
    assert "Ignored" not in drawn.stderr
    svg = ElementTree.fromstring(drawn.stdout)
    assert not svg.findall(".//{*}img")
    titles = [title.text for title in svg.findall(".//{*}title")]
    assert any(title.startswith(f"digest ({time_under(folded('cpu'), 'digest'):,} ns") for title in titles)
    for name in (HOSTILE_FUNCTION, HOSTILE_THREAD):  # flamegraph.pl itself turns angle brackets into round ones.
        assert any(title.startswith(name.translate(str.maketrans(";<>", ":()"))) for title in titles)
