"""What whyslow does under sudo, with capabilities alone, and with no privileges."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import WHYSLOW, ask, build, folded, run, time_under

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
CAPABLE = [*AS_NOBODY, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]


@pytest.fixture(autouse=True)
def open_folder(scratch_folder, monkeypatch):
    """A folder that any user can reach, with a copy of whyslow in it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        # LeakSanitizer cannot inspect a process that has changed its user.
        monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
        shutil.copy(WHYSLOW, "whyslow")
        yield


@pytest.mark.parametrize("flags, user", [([], NOBODY), (["--as-root"], 0)])
def test_under_sudo_the_program_and_trace_are_the_users(flags, user):
    sudo = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    done = run("./whyslow", "record", *flags, "--", "sh", "-c", "id -u; id -G; sleep 0.1", env=sudo)
    assert done.stdout.split() == [str(user)] * 2
    assert Path("whyslow.trace").stat().st_uid == NOBODY
    assert time_under(folded(), "sleep", "nanosleep") > 0.09e9


def test_two_capabilities_suffice():
    done = run(*CAPABLE, "./whyslow", "record", "--", build("lives.c"), "steady", 100)
    assert "warning" not in done.stderr
    assert time_under(folded("wait"), "main", "serve", "usleep") > 0.19e9


def test_without_privileges_it_still_answers_and_prints_the_fix():
    done = run(*AS_NOBODY, "./whyslow", "--", build("lives.c"), "children", 40, status=None)
    assert f"sudo setcap cap_bpf,cap_perfmon+ep {Path.cwd()}/whyslow" in done.stderr
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        assert done.returncode == 1
        return
    assert done.returncode == 0
    assert "without BPF" in " ".join(done.stderr.split())
    assert len(ask("info")["threads"]) == 41
    assert ask("hot")["functions"][0]["function"] == "brief_work"
    assert ask("bottlenecks")["threads"]


def test_options_that_need_privileges_are_refused_with_the_fix():
    done = run(*AS_NOBODY, "./whyslow", "record", "--syscalls", "--", "touch", "ran", status=1)
    assert "sudo setcap" in done.stderr
    assert not Path("ran").exists()


def test_doctor_prints_a_command_that_works():
    def full_recording():
        return json.loads(run(*AS_NOBODY, "./whyslow", "doctor", "--json").stdout)["abilities"][0]

    assert not full_recording()["works"]
    setcap, *settings = full_recording()["fix"].splitlines()[1:]
    run("sh", "-c", setcap.replace("sudo", ""))
    # Where this machine's settings would have to change too, tests/machines/ follows the advice.
    assert full_recording()["works"] or all("perf_event_paranoid" in line for line in settings) and settings


@pytest.mark.parametrize("mode", [0o4755, 0o2755, 0o711])
def test_privileged_exec_is_reported_as_a_loss(mode):
    build("lives.c").chmod(mode)
    done = run(*AS_NOBODY, "./whyslow", "record", "--", "sh", "-c", "./lives child; true", status=None)
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        assert done.returncode == 1
        return
    for text in (done.stderr, run("./whyslow", "report").stdout):
        assert re.search(r"stopped reporting on lives \(process \d+\) at its exec.* is lost", " ".join(text.split()))


def test_kernel_without_type_information_is_explained():
    done = run("unshare", "--mount", "sh", "-c", "mount -t tmpfs none /sys/kernel/btf && ./whyslow record -- true")
    assert "CONFIG_DEBUG_INFO_BTF" in done.stderr


def test_old_kernel_is_explained():
    assert "needs Linux 6.1 or later" in run("setarch", "--uname-2.6", "./whyslow", "record", "--", "true").stderr
