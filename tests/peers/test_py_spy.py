"""py-spy and whyslow watch the same run of a real program. PY_SPY names py-spy."""

import os
import shutil
import sysconfig
from collections import Counter
from pathlib import Path

import pytest
from background import started
from harness import WATCHDOG_S, folded, run, whyslow

# The standard library's own checker of indentation, which tokenizes all of that library.
COMMAND = ["/usr/bin/python3", "-m", "tabnanny", *[sysconfig.get_path("stdlib")] * 20]
SECONDS = 3


def shares(weights):
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def test_the_top_functions_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with started(*COMMAND) as program:
        run("sleep", "0.5")
        with started(shutil.which(os.environ["PY_SPY"]), "record", "-p", program.pid, "-d", SECONDS, "-r", 200,
                     "--nonblocking", "--format", "raw", "-o", "spied") as spy:
            whyslow("record", "-p", program.pid, "--duration", f"{SECONDS}s")
            assert spy.wait(WATCHDOG_S) == 0, spy.stderr.read()

    theirs, ours = Counter(), Counter()
    for line in Path("spied").read_text().splitlines():
        frames, _, count = line.rpartition(" ")
        theirs[frames.split(";")[-1].split(" ")[0]] += int(count)
    # py-spy also counts a thread that waits for a CPU.
    for frames, ns in folded("wall"):
        functions = [name for frame in frames if (name := frame.split(".")[-1]) in theirs]
        ours[functions[-1] if functions else ""] += ns
    for name, _ in theirs.most_common(4):
        print(f"{name}: py-spy {shares(theirs)[name]:.1%}, whyslow {shares(ours)[name]:.1%}")
        assert shares(ours)[name] == pytest.approx(shares(theirs)[name], abs=0.1)
    assert ours.most_common(1)[0][0] == theirs.most_common(1)[0][0]
