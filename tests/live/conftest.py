"""Fixtures for tests that run real programs under the real recorder."""

import os

import pytest
from guards import assert_figures_are_possible

LARGEST_GUARDED_TRACE = 1 << 20


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for trace in tmp_path.glob("*.trace"):
        if trace.is_file() and trace.stat().st_size <= LARGEST_GUARDED_TRACE:
            assert_figures_are_possible(trace)


def pytest_configure(config):
    config.addinivalue_line("markers", "unprivileged: the test needs no root")


def pytest_collection_modifyitems(items):
    """A recording test runs once for each of its programs or options. VARIANTS keeps the first, or the others."""
    if wanted := os.environ.get("VARIANTS"):
        firsts = {(item.module, item.originalname): item for item in reversed(items)}.values()
        items[:] = [item for item in items
                    if bool(item in firsts or item.get_closest_marker("unprivileged")) == (wanted == "first")]


def pytest_runtest_setup(item):
    if os.geteuid() != 0 and not item.get_closest_marker("unprivileged"):
        pytest.skip("recording needs root: run sudo scripts/test")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"
