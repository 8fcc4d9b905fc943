"""The HTML report, in Chromium. tests/browser/checks.mjs does the clicking."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, WHYSLOW, build, record, run, whyslow

MARKUP = "</script><img src=x onerror=alert(1)>"

SWITCHES_ALONE = """\
 a-10 [000] 1.000: sched_switch: prev_comm=a prev_pid=10 prev_prio=120 prev_state=S ==> next_comm=b next_pid=11 \
next_prio=120
 b-11 [000] 1.020: sched_switch: prev_comm=b prev_pid=11 prev_prio=120 prev_state=S ==> next_comm=a next_pid=10 \
next_prio=120
"""


@pytest.fixture(scope="module", autouse=True)
def node_packages():
    run(ROOT / "scripts/install-node-packages")


def in_browser(check, *arguments):
    return run("node", ROOT / "tests/browser/checks.mjs", check, *arguments).stdout


def write_page(trace="whyslow.trace"):
    page = Path(trace).with_suffix(".html")
    whyslow("report", trace, "--html", page)
    return str(page)


def server_page(program=None, *arguments):
    record(program or build("two_causes.c"), *arguments, options=["--execution", "handle_request"])
    return write_page()


def simulated_page(tool, *arguments):
    with open(f"{tool}.trace", "wb") as trace:
        subprocess.run([WHYSLOW.parent / "tests" / tool, *map(str, arguments)], stdout=trace, check=True)
    return write_page(trace.name)


def read_views(page):
    return json.loads(in_browser("read", page))[page]


def test_zoom_search_and_keyboard():
    in_browser("explore", server_page())


def test_dragging_a_group_changes_the_cause():
    in_browser("drag", server_page(), WHYSLOW)


def test_comparison_equals_the_commands():
    in_browser("compare", server_page(), WHYSLOW)


@pytest.mark.unprivileged
def test_comparison_of_scattered_causes_equals_the_commands():
    in_browser("compare", simulated_page("make_executions", 300, 4), WHYSLOW)


def test_names_stay_text():
    program = build("two_causes.c", "-g0")
    subprocess.run(["objcopy", "--redefine-sym", b"compact_log=" + MARKUP.replace("=", ":").encode() + b";\n\xff",
                    program], check=True)
    page = server_page(program, "<img src=x>;\n\udcff")
    assert "<img" not in Path(page).read_text()
    views = read_views(page)
    for view in ("flame", "compare", "latency", "threads", "source"):
        assert MARKUP.replace("=", ":") + ";" in views[view], view
    assert "<img src=x>;" in views["threads"]


def test_python_has_its_source():
    record("/usr/bin/python3", "-B", ROOT / "tests/live/programs/scenes.py", "plain")
    views = read_views(write_page())
    assert "for _ in range(5000):" in views["source"]


def test_only_source_code_is_copied_into_the_page():
    Path("secret.txt").write_text("swordfish\n" * 10)
    Path("spin.c").write_text('#line 1 "secret.txt"\nint main(void) { for (volatile int i = 0; i < 1e8; i++); }\n')
    record(build(Path.cwd() / "spin.c"))
    source = read_views(write_page())["source"]
    assert "swordfish" not in source and "not that of source code" in source


@pytest.mark.unprivileged
def test_views_without_data_say_how_to_record_it():
    Path("switches.txt").write_text(SWITCHES_ALONE)
    whyslow("import", "switches.txt", "-o", "whyslow.trace")
    views = read_views(write_page())
    assert "record --execution FUNCTION" in views["compare"]
    for view in ("flame", "timeline", "latency", "source"):
        assert "whyslow record" in views[view], view


@pytest.mark.unprivileged
def test_a_large_page_says_where_it_aggregated():
    page = simulated_page("make_executions", 200000, 1)
    assert Path(page).stat().st_size < 20e6
    views = read_views(page)
    assert "Aggregated" in views["timeline"] and "Aggregated" in views["compare"]
    assert "The 2,000 slow executions" in views["compare"] and "compact_log" in views["compare"]
