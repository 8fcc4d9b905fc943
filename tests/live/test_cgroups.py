"""--cgroup and --unit, on cgroups that hold nothing but the test's own processes."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from background import await_ready, started, wait_until
from harness import WATCHDOG_S, WHYSLOW, ask, build, folded, run, time_under, whyslow


def own_cgroup():
    """Its folder and its path, in the hierarchy of version 2."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    mount = next((fields[1] for fields in mounts if fields[2] == "cgroup2"), None)
    if not mount:
        pytest.skip("cgroup2 is not mounted")
    path = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    return Path(mount + path), Path(path)


@pytest.fixture
def group():
    folder = own_cgroup()[0] / f"whyslow-test-{os.getpid()}"
    (folder / "inner").mkdir(parents=True)
    yield folder
    wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text())
    (folder / "inner").rmdir()
    folder.rmdir()


def inside(folder, *command):
    return "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', folder, *command


@contextmanager
def sleeper(folder=None):
    command = "sh", "-c", "echo ready; exec sleep 100"
    with started(*(inside(folder, *command) if folder else command)) as process:
        await_ready(process)
        yield process


@contextmanager
def recording(*flags, **options):
    with started(WHYSLOW, "record", *flags, **options) as recorder:
        assert "recording " in recorder.stderr.readline()
        yield recorder
        assert recorder.wait(WATCHDOG_S) == 0, recorder.stderr.read()


def recorded_pids():
    return {thread["pid"] for thread in ask("info")["threads"]}


def test_members_and_newcomers_are_recorded_and_nobody_else(group):
    program = build("newcomer.c")
    with sleeper(group) as first, sleeper(group / "inner") as nested, sleeper() as named, sleeper():
        with recording("--cgroup", group, "-p", named.pid, "--timer", "thread") as recorder:
            with started(*inside(group / "inner", program)) as late:
                child, cpu_ns = (int(word) for word in late.stdout.readline().split())
            recorder.send_signal(signal.SIGINT)
    assert recorded_pids() == {first.pid, nested.pid, named.pid, late.pid, child}
    assert time_under(folded("cpu"), "main", "work_in_child") == pytest.approx(cpu_ns, rel=0.3)
    times = {thread["pid"]: thread["running_ns"] + thread["runnable_ns"] + thread["blocked_ns"]
             for thread in ask("info")["threads"]}
    assert times[late.pid] < times[first.pid]
    assert str(group) in whyslow("info").stdout


@pytest.fixture
def systemctl(group, tmp_path):
    """An environment in which a mock answers for systemd."""
    mock = tmp_path / "systemctl"
    mock.write_text(f"""#!/bin/sh
for unit; do :; done
case $unit in
shop) printf 'ControlGroup={own_cgroup()[1] / group.name}\\nLoadState=loaded\\n';;
stopped) printf 'ControlGroup=\\nLoadState=loaded\\n';;
'shop*') printf 'ControlGroup=/a\\nLoadState=loaded\\n\\nControlGroup=/b\\nLoadState=loaded\\n';;
unbooted) echo 'Failed to connect to bus' >&2; exit 1;;
*) printf 'ControlGroup=\\nLoadState=not-found\\n';;
esac
""")
    mock.chmod(0o755)
    return dict(os.environ, PATH=str(tmp_path))


def test_a_unit_is_followed_through_a_restart_until_it_stops(group, systemctl):
    program = build("newcomer.c")
    with sleeper(group) as old, recording("--unit", "shop", env=systemctl):
        old.kill()
        with started(*inside(group, program)) as new:
            child = int(new.stdout.readline().split()[0])
    assert recorded_pids() == {old.pid, new.pid, child}


def test_units_that_cannot_be_recorded(systemctl):
    for unit, status, message in [("shpo", 1, "systemd knows no unit named 'shpo'"), ("stopped", 1, "is not running"),
                                  ("shop", 1, "holds no process"), ("shop*", 2, "several units"),
                                  ("unbooted", 1, "Failed to connect to bus")]:
        assert message in whyslow("record", "--unit", unit, env=systemctl, status=status).stderr
    assert "use --cgroup or -p" in whyslow("record", "--unit", "shop", env={"PATH": "/absent"}, status=1).stderr


def test_cgroups_that_cannot_be_recorded(group, tmp_path):
    for path in group / "absent", group / "cgroup.procs", tmp_path, "":
        assert "there is no cgroup" in whyslow("record", "--cgroup", path, status=1).stderr
    assert "holds no process" in whyslow("record", "--cgroup", group, status=1).stderr
    within = run(*inside(group / "inner", WHYSLOW, "record", "--cgroup", group), status=2)
    assert "holds whyslow itself" in within.stderr
    assert "name either" in whyslow("record", "--cgroup", group, "--", "true", status=2).stderr
    assert not Path("whyslow.trace").exists()
