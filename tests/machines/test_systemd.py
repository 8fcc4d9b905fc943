"""The installed unit under a real systemd, which is the init of a guest. One boot serves all the tests."""

import os
import shutil
from pathlib import Path

import pytest
from guest import run_in_guest
from harness import ROOT, ask, build, folded, time_under

SCRIPT = r"""
if [ $$ = 1 ]; then
    mkdir -p /etc/systemd/system/whyslow@shop.service.d /usr/local/bin /usr/lib/systemd /run /tmp /var/lib
    cp /bin/whyslow /usr/local/bin
    [ ! -e /bin/systemd-executor ] || mv /bin/systemd-executor /usr/lib/systemd
    cd /etc/systemd/system
    mv /bin/whyslow@.service .
    for target in default basic sysinit; do printf '[Unit]\nDefaultDependencies=no\n' > $target.target; done
    printf '[Service]\nExecStart=/bin/restless 50000\nWorkingDirectory=/tmp\n' > shop.service
    printf '[Service]\nEnvironment=TRIGGER=650ms KEEP=2 "OPTIONS=-F 99"\nStandardError=append:/out/said\n' \
        > whyslow@shop.service.d/override.conf
    mount -t cgroup2 none /sys/fs/cgroup
    ip link set lo up
    sh /init &
    exec /bin/systemd --log-target=null --show-status=no
fi
await() { for try in $(seq 1200); do eval "$1" > /dev/null 2>&1 && return; sleep 0.2; done; }
state() { systemctl is-active shop whyslow@shop | xargs > $1.state; }

await 'systemctl is-active default.target'
systemctl enable whyslow@shop
systemctl start whyslow@shop; state alone
systemctl start shop
await 'grep "recording" said'
systemctl kill --kill-who=main -s USR2 shop
await 'grep -E "a request took (7..|[89]..|[0-9.]+ s)" said'
cp $(awk '/a request took/ { path = $NF } END { print path }' said) slow.trace
systemctl kill -s USR1 whyslow@shop
await 'grep SIGUSR1 said'
systemctl restart shop
await '[ $(grep -c "recording" said) = 2 ]'; state restarted
systemctl stop shop; state stopped
ls /var/lib/whyslow/shop > kept
stat -c %a /var/lib/whyslow/shop > mode
"""


@pytest.fixture(scope="module", autouse=True)
def guest(tmp_path_factory):
    os.chdir(tmp_path_factory.mktemp("guest"))
    programs = [*Path("/lib/systemd").glob("systemd-executor"), "/lib/systemd/systemd", shutil.which("systemctl")]
    print(run_in_guest(SCRIPT, [build("restless.c"), ROOT / "build/packaging/whyslow@.service", *programs]))
    return Path.cwd()


@pytest.fixture(autouse=True)
def among_its_files(guest, monkeypatch):
    monkeypatch.chdir(guest)


def test_the_recorder_follows_the_service_and_never_starts_it():
    assert Path("alone.state").read_text() == "inactive inactive\n"
    assert Path("restarted.state").read_text() == "active active\n"
    assert Path("stopped.state").read_text() == "inactive inactive\n"


def test_a_slow_request_is_written():
    assert max(request["duration_ns"] for request in ask("executions", "slow.trace")["executions"]) > 0.7e9
    assert time_under(folded("wall", "slow.trace"), "stall") > 0.6e9


def test_only_the_newest_traces_stay_and_only_root_reads_them():
    written = [Path(line.split()[-1]).name for line in Path("said").read_text().splitlines() if "wrote" in line]
    assert len(written) >= 4
    assert Path("kept").read_text().split() == written[-2:]
    assert Path("mode").read_text() == "700\n"
