"""Fails if a file under src/ includes a header from a layer above its own."""

import re
import sys
from pathlib import Path

LAYERS = [["base"], ["unwind", "symbols", "cpu"], ["trace"], ["capture"], ["record", "burst", "import"], ["timeline"],
          ["analysis"], ["findings"], ["view", "export"], ["cli"]]
HEIGHTS = {folder: height for height, folders in enumerate(LAYERS) for folder in folders}
SOURCES = Path(__file__).resolve().parents[1] / "src"


def upward_includes() -> list[str]:
    return [f"src/{path.relative_to(SOURCES)} includes from {folder}/, which is above it"
            for path in sorted(SOURCES.rglob("*.[ch]"))
            for folder in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
            if HEIGHTS[folder] > HEIGHTS[path.relative_to(SOURCES).parts[0]]]


if __name__ == "__main__":
    sys.exit("\n".join(upward_includes()) or None)
