"""Java Flight Recorder and whyslow watch the same run of javac. JAVA_HOME picks another JDK than Debian's."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, folded, record, run

BIN = Path(os.environ.get("JAVA_HOME", "/usr")) / "bin"
COPIES = 300
SETTINGS = """<configuration version="2.0"><event name="jdk.ExecutionSample">
<setting name="enabled">true</setting><setting name="period">1 ms</setting></event></configuration>"""
ENTRY = "com.sun.tools.javac.main.JavaCompiler.compile"


def leaf_shares(stacks):
    weights = Counter()
    for frames, weight in stacks:
        weights[frames[-1]] += weight
    total = sum(weight for _, weight in stacks)
    return Counter({name: weight / total for name, weight in weights.items()})


def flight_recorder_stacks():
    printed = run(BIN / "jfr", "print", "--json", "--stack-depth", 1, "--events", "jdk.ExecutionSample", "run.jfr")
    for event in json.loads(printed.stdout)["recording"]["events"]:
        if event["values"]["sampledThread"]["javaName"] == "main":
            method = event["values"]["stackTrace"]["frames"][0]["method"]
            yield [f"{method['type']['name'].replace('/', '.')}.{method['name']}"], 1


def test_the_top_methods_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (PROGRAMS / "shop/Scenes.java").read_text()
    for number in range(COPIES):
        Path(f"shop{number}").mkdir()
        Path(f"shop{number}/Scenes.java").write_text(text.replace("package shop", f"package shop{number}"))
    Path("samples.jfc").write_text(SETTINGS)
    record(BIN / "javac", "-J-XX:StartFlightRecording=filename=run.jfr,settings=samples.jfc",
           "-J-XX:+UnlockDiagnosticVMOptions", "-J-XX:+DebugNonSafepoints", *Path().glob("*/Scenes.java"))

    compiling = [(frames, ns) for frames, ns in folded("cpu") if frames[0] == "javac"]
    whole = sum(ns for frames, ns in compiling if "[truncated]" not in frames) / sum(ns for _, ns in compiling)
    # The flight recorder takes no sample while a thread is in native code, in a stub or in the kernel.
    in_java = [(frames, ns) for frames, ns in compiling
               if ENTRY in frames and frames[-1].startswith(("com.", "java.", "jdk.", "sun."))]
    ours = leaf_shares(in_java)
    theirs = leaf_shares(list(flight_recorder_stacks()))
    print(f"{whole:.1%} whole stacks")
    for name, share in theirs.most_common(10):
        print(f"{name}: flight recorder {share:.1%}, whyslow {ours[name]:.1%}")
    assert whole >= 0.98
    for name, share in theirs.most_common(10):
        assert ours[name] == pytest.approx(share, abs=0.03), name
    assert len(dict(theirs.most_common(10)).keys() & dict(ours.most_common(30)).keys()) >= 5
