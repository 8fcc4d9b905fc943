"""A user without root on Debian's kernel, with 8 CPUs online and room for 64. One boot serves all the tests."""

import json
import os
import shutil
from pathlib import Path

import pytest
from guest import run_in_guest
from harness import ask, build, folded, time_under

SCRIPT = r"""
printf '#!/bin/sh\nexec "$@"\n' > /bin/sudo; chmod +x /bin/sudo
cp /bin/whyslow /bin/plain
as_user() { /bin/setpriv --reuid=1000 --regid=1000 --clear-groups "$@"; }
# Asks doctor, records, and keeps what both said.
try() {
    name=$1 program=$2; shift 2
    as_user $program doctor --json > $name.doctor
    as_user $program record -o $name.trace "$@" 2> $name.said; echo $? > $name.status
}
follow_advice() { grep '^  sudo ' $1.said | sh; }

try stock whyslow -- true
setcap cap_bpf,cap_perfmon+ep /bin/whyslow
try capable whyslow -- true
follow_advice capable
try advised whyslow -F 200 -- lives steady 20
as_user whyslow record -o marked.trace --execution serve -F 200 -- lives steady 5 2> marked.said
echo $? > marked.status

sysctl kernel.perf_event_paranoid=2
ulimit -l 64
try basic plain -F 200 -- /bin/lives children 20
sysctl kernel.perf_event_mlock_kb=4
try starved plain -- true
sysctl kernel.perf_event_mlock_kb=516

sysctl kernel.perf_event_max_sample_rate=400
as_user plain record -o limited.trace -F 2000 -- lives steady 100 2> limited.said
sysctl kernel.perf_event_max_sample_rate=100000
whyslow record -o lowered.trace -F 1000 --timer thread -- \
    sh -c 'sysctl kernel.perf_event_max_sample_rate=250; lives steady 400' 2> lowered.said
"""


@pytest.fixture(scope="module", autouse=True)
def guest(tmp_path_factory):
    os.chdir(tmp_path_factory.mktemp("guest"))
    run_in_guest(SCRIPT, [build("lives.c"), shutil.which("setpriv"), shutil.which("setcap")], cpus="8,maxcpus=64")


def said(name):
    return Path(f"{name}.said").read_text()


def succeeded(name):
    return Path(f"{name}.status").read_text() == "0\n"


def doctor(name):
    return {ability["name"]: ability for ability in json.loads(Path(f"{name}.doctor").read_text())["abilities"]}


@pytest.mark.parametrize("name", ["stock", "capable", "advised", "basic", "starved"])
def test_doctor_and_record_agree(name):
    abilities = doctor(name)
    assert (abilities["bpf"]["works"] or abilities["perf_event"]["works"]) == succeeded(name), said(name)
    assert abilities["bpf"]["works"] == (succeeded(name) and "lacks" not in said(name)), said(name)


def test_doctor_and_record_agree_on_markers():
    assert doctor("advised")["markers"]["works"] == succeeded("marked"), said("marked")


def test_advice_works_under_debians_default():
    for advice in (said("stock"), doctor("stock")["bpf"]["fix"]):
        assert "sudo setcap" in advice and "sudo sysctl kernel.perf_event_paranoid=2" in advice
    assert "setcap" not in said("capable") + (doctor("capable")["bpf"]["fix"] or "")
    assert succeeded("advised") and "warning" not in said("advised")
    assert time_under(folded("wait", "advised.trace"), "main", "serve", "usleep") > 0


def test_locked_memory_is_shared_among_the_cpus():
    assert succeeded("basic"), said("basic")
    assert len(ask("info", "basic.trace")["threads"]) == 21
    assert time_under(folded("cpu", "basic.trace"), "main", "brief_work") > 0
    assert not succeeded("starved") and "each of 8 CPUs" in said("starved") and "ulimit -l" in said("starved")


def test_rate_stays_under_the_kernels_limit():
    assert "would throttle 2000 samples a second, so 300 are taken" in said("limited")
    assert ask("info", "limited.trace")["sample_period_ns"] == 10**9 // 300


def test_limit_that_falls_during_the_recording_gives_the_true_period():
    assert "from 1000 down to about 250 samples" in said("lowered")
    assert 1.5e6 < ask("info", "lowered.trace")["sample_period_ns"] <= 4e6
