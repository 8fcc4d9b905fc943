"""Checks the layout of src/: the order of includes, each method's one public header, and the size of folders."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

LAYERS = [["base"], ["os", "arch"], ["unwind", "symbols"], ["trace"], ["runtime"], ["capture"],
          ["record", "burst", "import"], ["timeline"], ["analysis"], ["findings"], ["view", "export"], ["cli"]]
HEIGHTS = {folder: height for height, folders in enumerate(LAYERS) for folder in folders}
SOURCES = Path(__file__).resolve().parents[1] / "src"
MOST_FILES_IN_A_FOLDER = 27
RAW_FACTS = re.compile(r"\b(?:SYS_\w+|SYSCALL_ID|woken_by|span_waker\w*|span->syscall)\b")


def include_faults(file: Path) -> Iterator[str]:
    for included in re.findall(r'^#include "(\w+/.*)"', (SOURCES / file).read_text(), re.MULTILINE):
        parts = Path(included).parts
        if HEIGHTS[parts[0]] > HEIGHTS[file.parts[0]]:
            yield f"src/{file} includes from {parts[0]}/, which is above it"
        is_another_method = parts[0] == "analysis" and len(parts) > 2 and parts[:2] != file.parts[:2]
        if is_another_method and parts[2] != f"{parts[1]}.h":
            yield f"src/{file} includes {included}, and not the public header {parts[1]}.h"


def raw_fact_faults(file: Path) -> Iterator[str]:
    """The timeline classifies each wait once. What lies above it must not do so again."""
    if file.parts[0] in ("analysis", "findings"):
        for word in set(RAW_FACTS.findall((SOURCES / file).read_text())):
            yield f"src/{file} reads {word}: ask timeline/waits.h instead"


def faults() -> Iterator[str]:
    files = sorted(path.relative_to(SOURCES) for path in SOURCES.rglob("*.[ch]"))
    for file in files:
        yield from include_faults(file)
        yield from raw_fact_faults(file)
    for folder, count in Counter(file.parent for file in files).items():
        if count > MOST_FILES_IN_A_FOLDER:
            yield f"src/{folder} has {count} C files: give a part of them a folder of its own"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
