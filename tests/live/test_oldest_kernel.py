"""Boots Debian's 6.1 kernel in QEMU, the oldest that whyslow supports, and records there."""

import base64
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, ask, build, folded, run, time_under

# The emulator is too slow for a sanitized build.
PLAIN_WHYSLOW = ROOT / "build/whyslow"
BOOT_LIMIT_S = 900

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
echo "kernel $(uname -r)"
whyslow record -F 200 -o holder --execution handle -- lock_holder
whyslow record -F 200 -o storm --stack-budget 20 -- /bin/storm 1500
lives service 2 > ready &
until [ -s ready ]; do sleep 0.2; done
whyslow record -F 200 -o attached -p $! --duration 1s
for file in holder storm attached; do echo "<$file>"; base64 $file; echo "</$file>"; done
poweroff -f
"""


def debian_kernel():
    """Unpacks the kernel from its package, without installing it."""
    cache = ROOT / "build/kernel"
    if not list(cache.glob("boot/vmlinuz-6.1.*")):
        run("apt-get", "update")
        package = re.search(r"linux-image-6\.1\.\S+", run("apt-cache", "depends", "linux-image-cloud-amd64").stdout)[0]
        run("apt-get", "download", package)
        run("sh", "-c", 'mkdir -p "$0" && dpkg-deb --fsys-tarfile *.deb | tar -x -C "$0" ./boot', cache)
    return next(cache.glob("boot/vmlinuz-6.1.*"))


def initramfs(programs):
    root = Path("root")
    for folder in ("bin", "dev", "proc", "sys"):
        (root / folder).mkdir(parents=True)
    for program in programs:
        shutil.copy(program, root / "bin")
        for library in re.findall(r"(/\S+) \(0x", run("ldd", program, status=None).stdout):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    run("sh", "-c", "cd root && find . | cpio -o -H newc > ../initramfs")
    return "initramfs"


def test_recording_on_linux_6_1():
    programs = [shutil.which("busybox"), PLAIN_WHYSLOW, build("lock_holder.c"), build("storm.c"), build("lives.c")]
    command = ["qemu-system-x86_64", "-nic", "none", "-smp", "2", "-accel", "tcg,thread=single", "-m", "512",
               "-nographic", "-no-reboot", "-kernel", debian_kernel(), "-initrd", initramfs(programs),
               "-append", "console=ttyS0 quiet panic=-1 mitigations=off"]
    console = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
                             timeout=BOOT_LIMIT_S).stdout
    messages = console.partition("<holder>")[0]
    assert "kernel 6.1." in messages and messages.count("whyslow: wrote") == 3, messages
    assert "lacks" not in messages, messages
    for name, encoded in re.findall(r"<(\w+)>(.*?)</\1>", console, re.DOTALL):
        Path(name).write_bytes(base64.b64decode(encoded))

    cause = ask("compare", "holder")["causes"][0]
    assert (cause["thread"], cause["function"]) == ("janitor", "compact")
    assert "main" in cause["stack"] and "pthread_mutex_lock" in cause["stack"]

    # This kernel lacks sched_exit_tp, so stacks past the budget are taken when the syscall returns.
    waits = folded("wait", "storm")
    assert ask("info", "storm")["thinned_stacks"] > 0
    assert time_under(waits, "ask_often") + time_under(waits, "answer") + time_under(waits, "ask_rarely") \
        == pytest.approx(time_under(waits), rel=0.2)

    assert time_under(folded("wall", "attached"), "sleeper", "sleep_for_ever") > 1.9e9
