"""Compares whyslow with Go's own profiler, on one run of gofmt. scripts/test-newest-go runs this."""

from collections import Counter

from harness import folded, run, whyslow

TOP = 10
PASSES = 16  # One gives Go under a hundred samples.


def test_top_functions_agree_on_gofmt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = run("go", "env", "GOROOT").stdout.strip()
    whyslow("record", "--", f"{root}/bin/gofmt", "-cpuprofile", "own.pprof", "-l",
            *[f"{root}/src/net/", f"{root}/src/runtime/"] * PASSES, status=None)
    table = run("go", "tool", "pprof", "-top", "-cum", f"{root}/bin/gofmt", "own.pprof").stdout
    # Debian's gofmt has no DWARF, so its inlined functions count towards their callers here.
    rows = [line.split() for line in table.partition("cum%")[2].strip().splitlines()
            if " go/" in line and "inline)" not in line][:TOP]
    stacks = folded("cpu")
    ours = Counter()
    for frames, ns in stacks:
        ours.update(dict.fromkeys(frames, ns))
    total = sum(ns for _, ns in stacks)
    gaps = {row[5]: 100 * ours[row[5]] / total - float(row[4].rstrip("%")) for row in rows}
    print(gaps, ours["[truncated]"] / total)
    # Go samples a hundred times a second, so its own shares are uncertain by a few points.
    assert len(gaps) == TOP and max(map(abs, gaps.values())) < 10, gaps
    assert ours["[truncated]"] < 0.02 * total
