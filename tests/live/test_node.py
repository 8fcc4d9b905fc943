"""Node's collections and idle pools. test_stacks.py has its perf map."""

from harness import ask, record

GARBAGE = """
const kept = Array.from({ length: 1e5 }, (_, i) => ({ pair: [i, i] }));
while (kept.length && process.cpuUsage().user < 7e5) gc();
"""


def test_collections_are_named_and_so_is_the_flag_for_names():
    record("node", "--expose-gc", "-e", GARBAGE)
    findings = ask("report")["findings"]
    assert any(finding["mechanism"] == "collection" for finding in findings), findings
    assert not any("uv_cond_wait" in finding["sentence"] for finding in findings), findings
    assert "--perf-basic-prof" in " ".join(ask("info")["limitations"])
