"""Runs the programs that read whyslow's exports."""

import json
import re

from harness import ROOT, run, whyslow

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


def pprof(*arguments, export=()):
    """What `go tool pprof` prints of whyslow.trace."""
    whyslow("export", "--format", "pprof", "-o", "profile.pb.gz", *export)
    done = run("go", "tool", "pprof", "-symbolize=none", *arguments, "profile.pb.gz")
    assert not re.search("malformed|error:|unrecognized", done.stderr), done.stderr
    return done.stdout


def pprof_top(quantity, *arguments):
    """Returns {name: (own, cumulative)}, in nanoseconds or samples."""
    unit = [] if quantity == "samples" else ["-unit=ns"]
    text = pprof("-top", f"-sample_index={quantity}", "-nodefraction=0", "-nodecount=100000", *unit, *arguments)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*)$", text, re.MULTILINE)
    return {name: (int(own), int(cumulative)) for own, cumulative, name in rows}


def devtools(*export):
    """What the trace parser of Chrome's DevTools makes of whyslow.trace."""
    run(ROOT / "scripts/install-node-packages")
    whyslow("export", "--format", "chrome", "-o", "trace.json", *export)
    return json.loads(run("node", ROOT / "tests/live/read_with_devtools.mjs", "trace.json").stdout)
