"""What must hold of any trace, whatever it shows."""

import json
import re
import shlex

from harness import WHYSLOW, ask, run, whyslow

# A growth, which has a sign, may pass 100%.
SHARE = re.compile(r"(?<![+\d.,])(\d[\d,.]*)%")


def assert_figures_are_possible(trace):
    """No share passes 100%, and parts add up to their whole. A file that does not open has no figures."""
    done = whyslow("report", "--json", trace, status=None)
    if done.returncode == 1:
        return
    report = json.loads(done.stdout)
    assert sum(row["wall_ns"] for row in report["wall"]) == report["duration_ns"]
    for sentence in [finding["sentence"] for finding in report["findings"]] + report["caveats"]:
        assert all(float(share.replace(",", "")) <= 100 for share in SHARE.findall(sentence)), sentence
    for finding in report["findings"]:
        assert 0 <= finding["weight_ns"] <= report["duration_ns"] or finding["kind"] == "variation", finding
    for thread in ask("info", trace)["threads"]:
        assert sum(thread[f"{state}_ns"] for state in ("running", "runnable", "blocked")) == \
            thread["end_ns"] - thread["start_ns"]


def run_suggested(command):
    """Returns its output on one line."""
    return " ".join(run(WHYSLOW, *shlex.split(command)[1:]).stdout.split())


def assert_suggestions_work(*arguments):
    """Each finding's command shows its function, and the commands that those suggest run. Returns their verbs."""
    verbs = set()
    for finding in ask("report", *arguments)["findings"]:
        if not finding["command"]:
            continue
        shown = run_suggested(finding["command"])
        verbs.add(finding["command"].split()[1])
        if finding["line"] and " executions" not in finding["command"]:
            assert finding["function"] in shown, (finding, shown)
        for further in re.findall(r"whyslow (?:path|compare)\b.*?(?= What | To see |$)", shown):
            assert run_suggested(further)
            verbs.add(further.split()[1])
    return verbs
