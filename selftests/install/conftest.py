# SPDX-License-Identifier: GPL-2.0
"""What the tests of installing are given.  All of it comes from a clone of HEAD."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from guest import KERNELS, TOP, Guest

KERNEL_NAMES = os.environ.get("KERNELS", "6.1 6.12").split()
AS_ROOT = [] if os.geteuid() == 0 else ["sudo"]


def run(*command, **options):
    """The output of a command that must succeed.  It is no part of the make that runs us."""
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    result = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, text=True,
                            capture_output=True, check=False, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout[-2000:]}{result.stderr[-2000:]}"
    return result.stdout


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="session")
def scratch():
    """Outside the checkout, where guests can see it."""
    directory = Path(tempfile.mkdtemp(prefix="vunwind-install-", dir="/var/tmp"))
    directory.chmod(0o755)
    yield directory
    run(*AS_ROOT, "rm", "-rf", "--one-file-system", directory)


@pytest.fixture(scope="session")
def make(scratch):
    run("git", "clone", "--depth=1", TOP.as_uri(), scratch / "clone")
    return lambda *arguments: run("make", "-C", scratch / "clone", *arguments)


@pytest.fixture(scope="session")
def prefix(scratch, make):
    """Where `make install` and `make modules_install` have put everything."""
    directory = scratch / "a prefix"
    make("install", f"PREFIX={directory}")
    for kernel in KERNEL_NAMES:
        make("modules_install", f"KDIR={KERNELS / kernel / 'build'}", f"DESTDIR={scratch / 'modules'}")
    return directory


@pytest.fixture(scope="session")
def debs(scratch, make):
    make("deb")
    return shutil.copytree(scratch / "clone/.build/deb", scratch / "debs")


@pytest.fixture(scope="session")
def root(scratch, debs):
    """A minimal Debian with the packages installed."""
    run(*AS_ROOT, "unshare", "--mount", TOP / "selftests/install/root.sh", scratch / "root", debs,
        *(KERNELS / kernel for kernel in KERNEL_NAMES))
    return scratch / "root"


@pytest.fixture(params=KERNEL_NAMES)
def guest(request, scratch):
    """A new guest, which sees neither the clone nor what the checkout has built."""
    with Guest(request.param) as machine:
        machine.run(f'mount -t tmpfs none {scratch}/clone; rm -f "$TOP/vunwind"')
        yield machine
        machine.check_console()
