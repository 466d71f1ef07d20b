# SPDX-License-Identifier: GPL-2.0
"""Boot one of the unpacked kernels under QEMU, and run commands in it.

The guest sees the host's files at their own paths and cannot change them,
except in Guest.share.  Its first serial port is the console.  On the second
it is told the number of a script in the share, and answers with its status.

With VUNWIND_ARCH=arm64 in the environment, the guest is of that architecture.  It has a root
of its own, with only the checkout and the kernels at the host's paths, and TOP is the tree
in which its programs were built.
"""

import os
import re
import select
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
KERNELS = Path(os.environ.get("VUNWIND_KERNELS", CHECKOUT / ".build/kernels"))
IS_ARM64 = os.environ.get("VUNWIND_ARCH") == "arm64"
TOP = CHECKOUT / ".build/arm64" if IS_ARM64 else CHECKOUT
BUILD = TOP / ".build"
ROOT = KERNELS.resolve() / "cross/root" if IS_ARM64 else Path("/")
# The command that runs on this machine
COMMAND = CHECKOUT / "vunwind"
CONSOLE, SECOND_PORT = ("ttyAMA0", "ttyS0") if IS_ARM64 else ("ttyS0", "ttyS1")

BOOT_SECONDS = 300

# What every command opens is first copied into memory, to save trips to the host.
AGENT = f"""
touch -hc /bin /sbin /lib /lib64 /etc/ld.so.cache /usr/lib64/ld-linux* /usr/bin/sh /usr/bin/dash \\
    /usr/bin/setsid /usr/lib/*-linux-gnu/ld-linux* /usr/lib/*-linux-gnu/libc.so.6
exec 3<>/dev/{SECOND_PORT}
stty raw -echo <&3
echo 7 >/proc/sys/kernel/printk
echo 0 >&3
while read -r n <&3; do
    setsid sh -e "$SHARE/$n.sh" </dev/null >"$SHARE/$n.out" 2>"$SHARE/$n.err" 3>&-
    echo $? >&3
done
"""

# The kernel's modules are not in /lib/modules, since perf would look at each of the thousands.
# A test may put its own there.
MODPROBE = """#!/bin/sh
[ -d "/lib/modules/$(uname -r)" ] || set -- -d {root} "$@"
exec /sbin/modprobe "$@"
"""

# What a healthy kernel says about the module, and about being emulated on a busy host
HARMLESS = re.compile(
    r"loading out-of-tree module taints kernel|module verification failed"
    r"|hrtimer: interrupt took|clocksource|tsc: |TSC found unstable|sched_clock: Marking"
    r"|random: crng|sched: (RT throttling|DL replenish)|used greatest stack depth"
    r"|workqueue: \w+ hogged CPU|NMI handler .* took too long|\] input: |evm: overlay"
    r"|/proc/cgroups lists only v1"
    # A rate limit says this as it lets the next message through, which is judged by itself.
    r"|\w+: \d+ callbacks suppressed"
)


class GuestError(Exception):
    """The guest hung, died or complained.  The message ends with its console."""


class CommandFailed(AssertionError):
    """A script that had to succeed did not."""


@dataclass
class Result:
    status: int
    out: str
    err: str


def has_kvm() -> bool:
    """/dev/kvm also opens on some hosts that cannot run a stock kernel."""
    return os.access("/dev/kvm", os.R_OK | os.W_OK) and bool(
        re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    )


def on_host(path: str | Path) -> Path:
    """Where this machine has a file of the guest's."""
    is_shared = any(Path(path).is_relative_to(shared) for shared in (CHECKOUT, KERNELS))
    return Path(path) if is_shared else ROOT / str(path).lstrip("/")


def symbol_root(share: Path) -> Path:
    """A directory that has the guest's programs at their paths, for --symfs."""
    root = share / "symfs"
    if IS_ARM64 and not root.exists():
        checkout = root / CHECKOUT.relative_to("/")
        checkout.parent.mkdir(parents=True)
        checkout.symlink_to(CHECKOUT)
        if not (root / "usr").exists():
            (root / "usr").symlink_to(ROOT / "usr")
    return root if IS_ARM64 else ROOT


def module_path(kernel: str, test_build: bool = False) -> Path:
    return BUILD / f"module-{kernel}{'-test' if test_build else ''}" / "vunwind.ko"


def environment(kernel: str, share: Path, work: Path = Path("/run/work"), source: str = "module") -> str:
    """The shell commands that come before every script.  No other source may stand in."""
    return f"""
export TOP={shlex.quote(str(TOP))} SHARE={shlex.quote(str(share))} KERNEL={kernel}
export MODULE={shlex.quote(str(module_path(kernel)))}
export HOME={work} TMPDIR={work} LANG=C PYTHONDONTWRITEBYTECODE=1 VUNWIND_SOURCE={source}
export PATH="$TOP:$TOP/.build/bin:/run/bin:/usr/sbin:/usr/bin:/sbin:/bin"
unset DEBUGINFOD_URLS
cd {work}
"""


def make_share() -> Path:
    (BUILD / "run").mkdir(parents=True, exist_ok=True)
    share = Path(tempfile.mkdtemp(dir=BUILD / "run"))
    share.chmod(0o777)
    return share


def make_initramfs(kernel: str, share: Path, racy: bool) -> Path:
    tree, archive = share / "initramfs", share / "initramfs.cpio"
    (tree / "bin").mkdir(parents=True)
    shutil.copy(ROOT / "bin/busybox", tree / "bin")
    shutil.copy(TOP / "selftests/harness/init", tree)
    shutil.copytree(KERNELS / kernel / "modules", tree / "modules")
    if racy:
        shutil.copy(BUILD / f"guest-{kernel}/stale_int3.ko", tree / "modules")
    root = shlex.quote(str((KERNELS / kernel / "root").resolve()))
    (tree / "modprobe").write_text(MODPROBE.format(root=root))
    (tree / "modprobe").chmod(0o755)
    (tree / "share-path").write_text(f"{share}\n")
    if IS_ARM64:
        (tree / "own-root").write_text(f"{ROOT}\n{CHECKOUT}\n{KERNELS.resolve()}\n")
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    with archive.open("wb") as out:
        subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"],
                       input=names.encode(), cwd=tree, stdout=out, check=True)
    shutil.rmtree(tree)
    return archive


def machine_options(icount: bool) -> tuple[str, str]:
    """QEMU's, and the kernel's."""
    cpus = "-accel tcg -smp 1 -icount shift=0,sleep=off" if icount else "-accel tcg,thread=multi -smp 2"
    if IS_ARM64:
        # With SVE, perf cannot copy stacks for a clock, and the benchmarks need that.
        vectors = "sve=off" if icount else "sve-max-vq=2"
        # The architecture's own signatures, long vectors and a fifth level of page tables
        # are all slow to emulate.  So are interrupts, for which perf would lower its rate.
        return (f"qemu-system-aarch64 -machine virt,gic-version=3 {cpus} "
                f"-cpu max,pauth-impdef=on,{vectors},sme=off,lpa2=off",
                "irqchip.gicv3_pseudo_nmi=1 sysctl.kernel.perf_cpu_time_max_percent=0")
    if not icount and has_kvm():
        cpus = "-accel kvm -smp 2 -cpu host"
    else:
        cpus += " -cpu max" if icount else " -cpu max,la57=off"
    return f"qemu-system-x86_64 -machine q35 {cpus}", "no_timer_check tsc=reliable"


def qemu_command(kernel: str, share: Path, main: str, icount: bool = False) -> list[str]:
    """The command line, but for the serial ports.  The guest ends by running `main`."""
    (share / "main").write_text(environment(kernel, share) + main)
    machine, options = machine_options(icount)
    export = "local,security_model=none,multidevs=remap"
    return [
        *machine.split(), "-m", "3G", "-nodefaults", "-display", "none", "-no-reboot",
        "-kernel", str(KERNELS / kernel / "vmlinuz"),
        "-initrd", str(make_initramfs(kernel, share, racy=not IS_ARM64 and "multi" in machine)),
        # QEMU translates code anew at each new address, hence norandmaps.
        "-append", f"console={CONSOLE} quiet panic=-1 panic_on_warn=1 oops=panic {options} "
        "cryptomgr.notests norandmaps" + ("" if icount else " mitigations=off"),
        "-virtfs", f"{export},mount_tag=root,path=/,readonly=on",
        "-virtfs", f"{export},mount_tag=share,path={str(share).replace(',', ',,')}",
    ]


class Guest:
    """A running guest.  Commands are sh scripts, run as root in /run/work."""

    def __init__(self, kernel: str, icount: bool = False) -> None:
        self.kernel = kernel
        self.share = make_share()
        self._console = self.share / "console"
        self._console_seen = 0
        self._commands = 0
        command = qemu_command(kernel, self.share, AGENT, icount)
        second = "-chardev stdio,id=s -device pci-serial,chardev=s" if IS_ARM64 else "-serial stdio"
        with (self.share / "qemu").open("w") as log:
            self._qemu = subprocess.Popen(
                [*command, "-serial", f"file:{self._console}", *second.split()],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0)
        try:
            self._read_status(BOOT_SECONDS, "booting")
        except BaseException:
            self.close()
            raise
        self.new_messages()

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def alive(self) -> bool:
        return self._qemu.poll() is None

    def kill(self) -> None:
        self._qemu.kill()
        self._qemu.wait()

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.share, ignore_errors=True)

    def _fail(self, what: str) -> GuestError:
        self.kill()
        logs = [self.share / "qemu", self._console]
        text = "".join(log.read_text(errors="replace") for log in logs if log.exists())
        return GuestError(f"Linux {self.kernel} {what}\n--- console ---\n{text[-20000:]}")

    def _read_status(self, timeout: float, doing: str) -> int:
        assert self._qemu.stdout
        line = b""
        while not line.endswith(b"\n"):
            if not select.select([self._qemu.stdout], [], [], timeout)[0]:
                raise self._fail(f"hung for {timeout} s while {doing}")
            byte = self._qemu.stdout.read(1)
            if not byte:
                raise self._fail(f"died while {doing}")
            line += byte
        return int(line)

    def _execute(self, name: Path, timeout: float) -> int:
        assert self._qemu.stdin
        self._qemu.stdin.write(f"{name.name}\n".encode())
        script = name.with_suffix(".sh").read_text(errors="replace")
        return self._read_status(timeout, f"running:\n{script}")

    def kill_leftovers(self) -> None:
        """End what earlier scripts have left running.  The agent is init, and is spared."""
        self.run("kill -KILL -1 || true")

    def run(self, script: str, check: bool = True, timeout: float = 300) -> Result:
        """Run a script with `sh -e`.  With `check`, it must succeed."""
        self._commands += 1
        name = self.share / str(self._commands)
        name.with_suffix(".sh").write_text(script, errors="surrogateescape")
        status = self._execute(name, timeout)
        out, err = (name.with_suffix(s).read_text(errors="replace") for s in (".out", ".err"))
        if check and status:
            raise CommandFailed(f"status {status} from:\n{script}\n{out[-4000:]}{err[-4000:]}")
        return Result(status, out, err)

    def new_messages(self) -> list[str]:
        """What the kernel has said since the last call, but for what is harmless."""
        data = self._console.read_bytes()
        end = data.rfind(b"\n") + 1
        text = data[self._console_seen:end].decode(errors="replace")
        self._console_seen = end
        return [line for line in text.splitlines() if line and not HARMLESS.search(line)]

    def check_console(self) -> None:
        if messages := self.new_messages():
            raise GuestError(f"Linux {self.kernel} said:\n" + "\n".join(messages))
