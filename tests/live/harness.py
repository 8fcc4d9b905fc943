"""Builds test programs, runs whyslow on them and reads its answers."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/live/programs"
WHYSLOW = Path(os.environ.get("WHYSLOW", ROOT / "build/whyslow")).resolve()
WATCHDOG_S = 120


def run(*command, status=0, text=True, **options):
    """Runs a command under the watchdog. It must exit with `status`, unless that is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=text, timeout=WATCHDOG_S, **options)
    assert status in (None, done.returncode), f"{words} exited {done.returncode}:\n{done.stderr}"
    return done


def whyslow(*arguments, **options):
    return run(WHYSLOW, *arguments, **options)


def build(source, *flags, output=None):
    """Compiles a file of programs/ as distributions do: optimised, without frame pointers."""
    source = PROGRAMS / source
    program = Path.cwd() / (output or source.stem)
    compiler = "g++" if source.suffix == ".cpp" else "gcc"
    run(compiler, "-O2", "-g", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE", f"-I{PROGRAMS}",
        source, "-o", program, *flags)
    return program


def record(*command, options=(), trace="whyslow.trace", verb="record"):
    """Records a program, and returns the JSON that it printed about itself, if any."""
    printed = whyslow(verb, "-o", trace, *options, "--", *command).stdout
    return json.loads(printed) if printed.startswith("{") else None


def ask(verb, *arguments):
    answer = json.loads(whyslow(verb, "--json", *arguments).stdout)
    assert answer["schema"] == 1
    return answer


def folded(weight="wall", *arguments):
    """Returns (frames, nanoseconds) pairs. The first frame is the thread's name."""
    lines = whyslow("export", "--format", "folded", "--weight", weight, *arguments).stdout.splitlines()
    return [(frames.split(";"), int(ns)) for frames, _, ns in (line.rpartition(" ") for line in lines)]


def time_under(stacks, *functions):
    """The time of the stacks that hold all of these frames."""
    return sum(ns for frames, ns in stacks if all(function in frames for function in functions))
