"""The HTML report, in Chromium. The checks that are named here are in tests/browser/."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, WHYSLOW, ask, build, record, run, whyslow
from pages import build_page, in_browser, read_views, server_page, write_page
from services import postgres, postgres_client, record_load

MARKUP = "</script><img src=x onerror=alert(1)>"

SWITCHES_ALONE = """\
 a-10 [000] 1.000: sched_switch: prev_comm=a prev_pid=10 prev_prio=120 prev_state=S ==> next_comm=b next_pid=11 \
next_prio=120
 b-11 [000] 1.020: sched_switch: prev_comm=b prev_pid=11 prev_prio=120 prev_state=S ==> next_comm=a next_pid=10 \
next_prio=120
"""


def simulated_page(tool, *arguments):
    with open(f"{tool}.trace", "wb") as trace:
        subprocess.run([WHYSLOW.parent / "tests" / tool, *map(str, arguments)], stdout=trace, check=True)
    return write_page(trace.name)


def test_mouse_keyboard_and_memory():
    in_browser(server_page(), "links", "unaided", "dragging", "zoom", "path", "memory", "fragments")


def test_accessibility():
    in_browser(server_page(), "accessibility")


def test_a_database():
    with postgres() as (pid, port):
        postgres_client(port, "CREATE TABLE t AS SELECT generate_series(1, 1000) AS n")()
        record_load(["-p", pid, "--request-names"], lambda: postgres_client(port, "SELECT count(*) FROM t"),
                    lambda: postgres_client(port, "BEGIN; LOCK t; SELECT pg_sleep(0.05); COMMIT"))
    in_browser(write_page(), "links", "unaided", "randomGroups", "requests", "criticality")


def test_a_stripped_compressor():
    compiler = Path(run("gcc", "-print-prog-name=cc1").stdout.strip())
    Path("input").write_bytes(compiler.read_bytes()[:8_000_000])
    record("pigz", "-k", "-p", "4", "input")
    in_browser(write_page(), "links", "criticality", "callers")


def test_a_build():
    in_browser(build_page(30), "links", "processes", "callers")
    compiler = next(thread for thread in ask("info", "build.trace")["threads"] if thread["name"] == "cc1")
    segments = ask("path", "build.trace", "--thread", compiler["tid"])["segments"]
    assert sum(segment["duration_ns"] for segment in segments) == compiler["end_ns"] - compiler["start_ns"]


def test_an_import_without_its_binary(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    program = build("holdups.c")
    run("perf", "record", "--no-bpf-event", "-N", "-e", "cpu-clock", "-g", "-o", "perf.data", "--", program, "rest")
    program.unlink()
    whyslow("import", "perf.data")
    views = json.loads(in_browser(write_page(), "links", "read"))
    for view in ("findings", "flame", "functions", "source"):
        assert "import --binaries PATH" in views[view], view
    assert "with -g" not in views["source"]
    assert "[no stack]" not in views["latency"] or "samples alone" in views["latency"]


def test_locks_hangs_and_spinning():
    program, words = build("holdups.c"), []
    for scene, checks in {"sleep-under-lock": ["locks", "criticality"], "abandoned": [], "spin": []}.items():
        record(program, scene, trace=f"{scene}.trace")
        words += [write_page(f"{scene}.trace"), "links", *checks]
    in_browser(*words)


def test_search_and_callers():
    record(build("spread_calls.c"))
    in_browser(write_page(), "search", "callers")


@pytest.mark.unprivileged
def test_comparison_of_scattered_causes_equals_the_commands():
    in_browser(simulated_page("make_executions", 300, 4), "unaided", "randomGroups")


def test_names_stay_text():
    program = build("two_causes.c", "-g0")
    subprocess.run(["objcopy", "--redefine-sym", b"compact_log=" + MARKUP.replace("=", ":").encode() + b";\n\xff",
                    program], check=True)
    page = server_page(program, "<img src=x>;\n\udcff")
    assert "<img" not in Path(page).read_text()
    views = read_views(page)
    for view in ("flame", "compare", "latency", "threads", "source", "functions", "locks"):
        assert MARKUP.replace("=", ":") + ";" in views[view], view
    assert "<img src=x>;" in views["threads"]


def test_runtimes_have_their_source():
    record("/usr/bin/python3", "-B", PROGRAMS / "scenes.py", "plain", trace="python.trace")
    shutil.copy(PROGRAMS / "crunch.go", ".")
    run("/usr/bin/go", "build", "crunch.go", env={**os.environ, "GOCACHE": str(Path.cwd() / "cache")})
    record("./crunch", trace="go.trace")
    python, go = read_views(write_page("python.trace"), write_page("go.trace"))
    assert "for _ in range(5000):" in python["source"] and "scenes.py:" in python["evidence"]
    assert "main.crunch" in go["functions"] and "func crunch(" in go["source"] and "crunch.go:" in go["evidence"]


def test_only_source_code_is_copied_into_the_page():
    Path("secret.txt").write_text("swordfish\n" * 10)
    Path("spin.c").write_text('#line 1 "secret.txt"\nint main(void) { for (volatile int i = 0; i < 1e8; i++); }\n')
    record(build(Path.cwd() / "spin.c"))
    views = read_views(write_page())
    assert "swordfish" not in str(views) and "not that of source code" in views["source"]


@pytest.mark.unprivileged
def test_views_without_data_give_advice_that_can_work():
    Path("switches.txt").write_text(SWITCHES_ALONE)
    whyslow("import", "switches.txt", "-o", "whyslow.trace")
    simulated_page("make_executions", 300, 4)
    bare, narrow = read_views(write_page(), write_page("make_executions.trace", "--to", "1us", name="narrow.html"))
    assert "record --execution FUNCTION" in bare["compare"]
    for view in ("flame", "latency", "source", "functions"):
        assert "whyslow record" in bare[view], view
    assert "trace-cmd record" in bare["timeline"]
    for view in ("compare", "executions", "latency", "source"):
        assert "Widen the window" in narrow[view] and "whyslow record" not in narrow[view], view


@pytest.mark.unprivileged
def test_a_large_page_says_where_it_aggregated():
    page = simulated_page("make_executions", 200000, 1)
    assert Path(page).stat().st_size < 20e6
    views = read_views(page)
    assert "Aggregated" in views["timeline"] and "Aggregated" in views["compare"]
    assert "The 2,000 slow executions" in views["compare"] and "compact_log" in views["compare"]
