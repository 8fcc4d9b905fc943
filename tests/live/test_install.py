"""What `meson install` puts in place works away from the checkout."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, WATCHDOG_S, run, whyslow


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("meson", "install", "-C", ROOT / "build", "--no-rebuild", "--destdir", folder)
    return folder / "usr/local"


def commands():
    return re.findall(r"^  (\w+)  ", whyslow("--help").stdout, re.MULTILINE)


def test_installed_binary_runs_the_main_job(prefix):
    assert "sleeps in nanosleep" in run(prefix / "bin/whyslow", "--", "sleep", "0.3").stderr


def test_manual_pages_have_every_flag(prefix):
    assert {"record", "whatif", "doctor"} <= set(commands())
    for command in commands():
        page = run("man", "--warnings", "-l", prefix / f"share/man/man1/whyslow-{command}.1",
                   env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C"})
        assert page.stderr == ""
        assert all(flag in page.stdout for flag in re.findall(r"--[a-z-]+", whyslow(command, "--help").stdout))
    assert "whyslow-record(1)" in run("man", "-l", prefix / "share/man/man1/whyslow.1").stdout


COMPLETIONS = [("bottl", "bottlenecks"), ("compare --fail", "--fail-above"), ("export --format ppr", "pprof"),
               ("--vers", "--version"), ("help bottl", "bottlenecks"), ("--execu", "--execution")]


@pytest.mark.parametrize("typed, completed", COMPLETIONS)
def test_bash_completion(prefix, typed, completed):
    script = (f". {prefix}/share/bash-completion/completions/whyslow; COMP_WORDS=({prefix}/bin/whyslow {typed}); "
              'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _whyslow; echo "${COMPREPLY[@]}"')
    assert run("bash", "-c", script).stdout == completed + "\n"


@pytest.mark.parametrize("typed, completed", COMPLETIONS)
def test_zsh_completion(prefix, typed, completed):
    script = f"""
        zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell 'path+=({prefix}/bin); fpath+=({prefix}/share/zsh/site-functions)'
        zpty -w shell 'autoload compinit; compinit -u -D; echo RE""ADY'
        zpty -r shell seen '*READY*'
        zpty -w shell $'whyslow {typed}\\t; echo DO""NE'
        zpty -r shell seen '*DONE*'; zpty -d shell; print -r $seen"""
    assert completed in subprocess.run(["zsh", "-fc", script], capture_output=True, text=True, errors="replace",
                                       timeout=WATCHDOG_S).stdout


def test_systemd_accepts_the_unit(prefix):
    unit = (prefix / "lib/systemd/system/whyslow@.service").read_text()
    assert "ExecStart=/usr/local/bin/whyslow record" in unit
    Path("whyslow@shop.service").write_text(unit.replace("/usr/local", str(prefix)))
    Path("shop.service").write_text("[Service]\nExecStart=/bin/true\n")
    assert run("systemd-analyze", "verify", "--man=no", "./whyslow@shop.service").stderr == ""
