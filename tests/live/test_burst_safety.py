"""Bursts must not change what a program does."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import PROGRAMS, WHYSLOW, ask, build, run, whyslow

AGGRESSIVE = ["--burst", "300us", "--period", "1ms"]
HAZARDS = ("burst_hazards.c", "-fexceptions")
HABITS = ("burst_habits.c", "-DWITHOUT_SYMBOL")


def burst(*command, **options):
    return whyslow("burst", *AGGRESSIVE, "--", *command, **options)


def require_unchanged(*command):
    assert burst(*command, text=False).stdout == run(*command, text=False).stdout
    assert ask("edges")["bursts"] >= 5


def compiler():
    return Path(run("gcc", "-print-prog-name=cc1").stdout.strip())


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def has_cache(pid):
    return "/SYSV" in Path(f"/proc/{pid}/maps").read_text()


@pytest.fixture
def started():
    """Starts a case of burst_hazards.c, and waits for its first line."""
    program, processes = build(*HAZARDS), []

    def start(case):
        processes.append(subprocess.Popen([program, case], stdout=subprocess.PIPE))
        processes[-1].stdout.readline()
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("packer", [["gzip"], ["pigz", "-p", "3"]])
def test_compressors(packer):
    Path("input").write_bytes(compiler().read_bytes()[:12 << 20])
    require_unchanged(*packer, "-c", "input")


def test_python():
    require_unchanged("/usr/bin/python3", "-c", "import json, re\n"
                      "print(sum(len(re.sub('1+', 'x', json.dumps({str(i): [i / 7]}))) for i in range(200000)))")


def test_sqlite():
    require_unchanged("sqlite3", ":memory:", "CREATE TABLE t AS SELECT value, value * 7919 % 1009 AS key"
                      " FROM generate_series(1, 900000); SELECT key, sum(value) FROM t GROUP BY key")


def test_compiler():
    run("gcc", "-E", "-D_GNU_SOURCE", PROGRAMS / "burst_hazards.c", "-o", "source.i")
    require_unchanged(compiler(), "-quiet", "-O3", "-funroll-all-loops", "source.i", "-o", "-")


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_exceptions(linking):
    require_unchanged(build("burst_throws.cpp", linking), 300000)


@pytest.mark.parametrize("case", ["flood", "faults", "syscalls", "blocked_threads", "forks", "patched", "plugins",
                                  "cancelled"])
def test_hazard(case):
    build("burst_plugin.c", "-shared", "-fPIC", output="plugin1.so")
    build("burst_plugin.c", "-shared", "-fPIC", "-DSECOND", output="plugin2.so")
    burst(build(*HAZARDS), case)
    assert ask("edges")["bursts"] >= 3


@pytest.mark.parametrize("length", ["40us", "300us"])
def test_ignored_signals_interrupt_no_call(length):
    """Short bursts tend to end at the start of a call, and long ones at a signal."""
    whyslow("burst", "--burst", length, "--period", "1ms", "--", build(*HAZARDS), "ignored_signals")
    assert ask("edges")["bursts"] >= 3


@pytest.mark.parametrize("case", ["generated", "restartable"])
def test_code_that_must_run_natively(case):
    burst(build(*HAZARDS), case)
    coverage = ask("edges")["coverage"]
    assert coverage["untranslatable_ns"] > 0.1 * coverage["cpu_ns"]


@pytest.mark.parametrize("case, reason", [("sandboxed", "seccomp"), ("blocked_alone", "blocks SIGURG")])
def test_launched_program_is_left_alone(case, reason):
    assert reason in burst(build(*HAZARDS), case).stderr


@pytest.mark.parametrize("case", ["steady_size", "locked", "limited", "signal_reader"])
def test_habit(case):
    burst(build(*HABITS), case)
    assert ask("edges")["bursts"] >= 3


def test_threads_near_a_limit_are_left_alone():
    assert "ulimit -v" in burst(build(*HABITS), "limited_threads").stderr


@pytest.mark.parametrize("program, case", [(HABITS[:1], "debugger"), (HABITS, "debugger"),
                                           ((*HABITS, "-fsanitize=leak"), "signal_reader")])
def test_users_of_ptrace_are_left_alone(program, case):
    assert "uses ptrace" in burst(build(*program), case).stderr


def test_cache_reaches_another_user_in_another_namespace():
    burst("unshare", "--ipc", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "/usr/bin/python3", "-c",
          "sum(i * i for i in range(10000000))")
    assert ask("edges")["bursts"] >= 3


def test_privileges_beyond_the_users_are_left_alone():
    done = burst("setpriv", "--reuid=65534", "--rgid=65534", "--egid=65533", "--clear-groups", "/usr/bin/python3", "-c",
                 "sum(i * i for i in range(3000000))")
    assert "privileges that its user lacks" in done.stderr


def test_rebuilt_program_is_translated_anew():
    """`cp` keeps the inode."""
    first, second = build(*HAZARDS), build(*HAZARDS, "-O1", output="second")
    burst("sh", "-c", f"for program in {first} {second}; do cp $program copy && ./copy faults || exit; done")


def test_attaching_to_a_sandbox_is_refused(started):
    target = started("sandboxed")
    assert "seccomp" in whyslow("burst", "-p", target.pid, status=1).stderr
    assert target.wait() == 0
    assert not Path("whyslow.trace").exists()


def test_attached_process_is_left_as_it_was(started):
    target = started("endless")
    tracer = subprocess.Popen([WHYSLOW, "burst", *AGGRESSIVE, "-p", str(target.pid)])
    wait_until(lambda: has_cache(target.pid))
    for job_control in [signal.SIGSTOP, signal.SIGCONT] * 20:
        target.send_signal(job_control)
        time.sleep(0.01)
    tracer.send_signal(signal.SIGINT)
    assert tracer.wait() == 0
    assert ask("edges")["calls"][0]["caller"] == "work"
    assert not has_cache(target.pid)
    assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
    target.terminate()
    assert target.wait() == 0


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def test_killing_whyslow_harms_nothing(started):
    """The target checks its results, and that it is back in its own code in the end."""
    moments = random.Random(1)
    for _ in range(6):
        target = started("endless")
        tracer = subprocess.Popen([WHYSLOW, "burst", "--burst", "2ms", "--period", "2ms", "-p", str(target.pid)])
        wait_until(lambda: has_cache(target.pid))
        time.sleep(moments.choice([0, 0.1]) * moments.random())
        os.kill(tracer.pid, signal.SIGKILL)
        tracer.wait()
        enough_ns = cpu_ns(target.pid) + 700_000_000
        wait_until(lambda: target.poll() is not None or cpu_ns(target.pid) > enough_ns)
        target.terminate()
        assert target.wait() == 0


def test_exit_status_and_wrong_usage():
    burst("sh", "-c", "exit 7", status=7)
    assert "ran too briefly" in whyslow("edges", status=1).stderr
    assert "--burst" in whyslow("burst", "--burst", "5s", "--", "true", status=2).stderr
    assert "--period" in whyslow("burst", "--period", "0s", "--", "true", status=2).stderr
    assert "--budget" in whyslow("burst", "--budget", "much", "--", "true", status=2).stderr
    whyslow("burst", status=2)
