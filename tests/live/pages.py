"""Writes HTML reports, and has tests/browser/checks.mjs try them."""

import json
import os
from pathlib import Path

from harness import ROOT, WHYSLOW, build, record, run, whyslow


def in_browser(*pages_and_checks, browser="chromium"):
    run(ROOT / "scripts/install-node-packages")
    return run("node", ROOT / "tests/browser/checks.mjs", *pages_and_checks,
               env={**os.environ, "WHYSLOW": str(WHYSLOW), "WHYSLOW_BROWSER": browser}).stdout


def write_page(trace="whyslow.trace", *flags, name=None):
    page = name or str(Path(trace).with_suffix(".html"))
    whyslow("report", trace, "--html", page, *flags)
    return page


def read_views(*pages):
    """For each page, the text of each view."""
    texts = [json.loads(line) for line in in_browser(*(word for page in pages for word in (page, "read"))).splitlines()]
    return texts if len(pages) > 1 else texts[0]


def server_page(program=None, *arguments):
    record(program or build("two_causes.c"), *arguments, options=["--execution", "handle_request"],
           trace="server.trace")
    return write_page("server.trace")


def build_page(units):
    for unit in range(units):
        Path(f"unit{unit}.c").write_text(f"int times_{unit}(int x) {{ return x * {unit}; }}\n")
    record("make", "-s", "-j2", *(f"unit{unit}.o" for unit in range(units)), trace="build.trace")
    return write_page("build.trace")
