"""Boots Debian's own kernel in QEMU, for tests that need other CPUs, settings or an older kernel than this machine."""

import base64
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import ROOT, run

# The emulator is too slow for a sanitized build.
PLAIN_WHYSLOW = Path(os.environ.get("GUEST_WHYSLOW", ROOT / "build/whyslow")).resolve()
BOOT_LIMIT_S = 900

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
echo "kernel $(uname -r)"
cd /out
{script}
echo "<files>"; tar -cz . | base64; echo "</files>"
poweroff -f
"""


def debian_kernel():
    """Unpacks the kernel from its package, without installing it: 6.1 on Debian 12, and 6.12 on 13."""
    if "GUEST_KERNEL" in os.environ:
        return os.environ["GUEST_KERNEL"]
    cache = ROOT / "build/kernel"
    if not list(cache.glob("boot/vmlinuz-*")):
        run("apt-get", "update")
        package = re.search(r"linux-image-\d\S+", run("apt-cache", "depends", "linux-image-cloud-amd64").stdout)[0]
        run("apt-get", "download", package)
        run("sh", "-c", 'mkdir -p "$0" && dpkg-deb --fsys-tarfile *.deb | tar -x -C "$0" ./boot', cache)
    return next(cache.glob("boot/vmlinuz-*"))


def initramfs(script, programs):
    root = Path("root")
    for folder in ("bin", "dev", "out", "proc", "sys"):
        (root / folder).mkdir(parents=True)
    (root / "out").chmod(0o777)
    for program in programs:
        shutil.copy(program, root / "bin")
        for library in re.findall(r"(/\S+) \(0x", run("ldd", program, status=None).stdout):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    (root / "init").write_text(INIT.format(script=script))
    (root / "init").chmod(0o755)
    run("sh", "-c", "cd root && find . | cpio -o -H newc > ../initramfs")
    return "initramfs"


def run_in_guest(script, programs, cpus="2"):
    """Runs a shell script as root, and returns the console's text. The files that it leaves are copied to here."""
    image = initramfs(script, [shutil.which("busybox"), PLAIN_WHYSLOW, *programs])
    command = ["qemu-system-x86_64", "-nic", "none", "-smp", cpus, "-accel", "tcg,thread=single", "-m", "1024",
               "-nographic", "-no-reboot", "-kernel", debian_kernel(), "-initrd", image,
               "-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check"]
    console = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
                             timeout=BOOT_LIMIT_S).stdout
    files = re.search(r"<files>(.*)</files>", console, re.DOTALL)
    assert files, console
    run("tar", "-xz", "--no-same-owner", "--no-overwrite-dir", input=base64.b64decode(files[1]), text=False)
    return console[:files.start()]
