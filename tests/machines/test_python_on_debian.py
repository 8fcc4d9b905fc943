"""Debian's verifier is stricter than newer ones, and the programs that copy Python's frames must pass it."""

import encodings
import shutil
import sys
from pathlib import Path

from guest import run_in_guest
from harness import folded, time_under

PROGRAM = """
import _thread, time
def spin():
    while True: pass
def nap():
    time.sleep(1000)
_thread.start_new_thread(nap, ())
_thread.start_new_thread(spin, ())
open("/ready", "w").close()
spin()
"""
SCRIPT = f"""
python3 -I -S -c '{PROGRAM}' &
until [ -e /ready ]; do sleep 0.1; done
whyslow record -F 100 -o whyslow.trace -p $! --duration 1s
"""


def test_python_has_its_frames_on_debians_kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library = Path(encodings.__file__).parent
    shutil.copytree(library, f"root{library}")
    messages = run_in_guest(SCRIPT, [sys.executable])
    assert "whyslow: wrote" in messages and "lacks" not in messages, messages
    stacks = folded()
    assert time_under(stacks, "nap") and time_under(stacks, "spin", "[GIL]")
    assert time_under(folded("cpu"), "<module>", "spin")
