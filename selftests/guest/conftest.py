# SPDX-License-Identifier: GPL-2.0
"""Run each test that takes `guest` once on each kernel, in one guest per kernel."""

import inspect
import os
import warnings
from collections import Counter

import plan
import pytest
from guest import IS_ARM64
from machine import LocalMachine, Machine
from native import Native
from recording import TooFewSamples, thin_margins

FOUND_TESTS = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--kernels", default=" ".join(plan.DEBIAN), help="the kernels to test on")
    parser.addoption("--part", default="all", choices=["all", "core", "rest", "parallel"],
                     help="run only this part of the tests")
    parser.addoption("--spread", default="", metavar="KERNELS",
                     help="run only the share that plan.py gives a kernel among these")
    parser.addoption("--soak", action="store_true", help="run at full size what has a quick size")


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        metafunc.parametrize("kernel", metafunc.config.getoption("kernels").split(),
                             scope="session", indirect=True)


def is_wanted(item, config):
    name = item.path.stem.removeprefix("test_")
    part = "parallel" if item.get_closest_marker("parallel") else plan.part_of(name)
    if config.getoption("part") not in ("all", part):
        return False
    kernel = item.callspec.params["kernel"] if "kernel" in item.fixturenames else None
    if set(config.getoption("kernels").split()) & set(plan.NATIVE):
        return plan.is_native(f"{name}::{item.originalname}", kernel)
    if name in plan.ONLY_NATIVE or item.get_closest_marker("native"):
        return False
    if IS_ARM64:
        test = f"{name}::{item.originalname}[{item.callspec.id if kernel else ''}]"
        return bool(kernel) and plan.is_for_arm64(test, kernel, bool(config.getoption("spread")))
    if name.startswith("arm64"):
        return False
    if not (spread := config.getoption("spread").split()):
        return True
    planned = plan.kernels_for(name, spread)
    if kernel:
        return kernel in planned
    return planned[0] in config.getoption("kernels").split()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    config.stash[FOUND_TESTS] = bool(items)
    items[:] = [item for item in items if is_wanted(item, config)]


def pytest_sessionfinish(session, exitstatus):
    """A part may be empty, but -k must match something."""
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and session.config.stash[FOUND_TESTS]:
        session.exitstatus = pytest.ExitCode.OK


def pytest_terminal_summary(terminalreporter, config):
    """With --durations, also what each file takes, since that is what plan.py shares out;
    and the tests that a slower or a faster host might leave short of samples."""
    seconds, thin = Counter(), []
    for reports in terminalreporter.stats.values():
        for report in reports:
            if isinstance(report, pytest.TestReport):
                seconds[report.fspath] += report.duration
                thin += [f"{count:6} of {need:<5} {report.nodeid}" for count, need in report.thin_margins]
    if seconds and config.getoption("durations") is not None:
        terminalreporter.section("seconds for each file")
        for path, total in seconds.most_common():
            terminalreporter.line(f"{total:6.0f} {path}")
        if thin:
            terminalreporter.section("few samples to spare")
            terminalreporter.line("\n".join(thin))


class Kernel:
    def __init__(self, name):
        self.name, self.machine = name, None

    def boot(self):
        if self.machine and not self.machine.alive:
            self.shut_down()
        kind = Native if self.name in plan.NATIVE else LocalMachine if self.name == "local" else Machine
        self.machine = self.machine or kind(self.name)
        return self.machine

    def shut_down(self):
        if self.machine:
            self.machine.close()
        self.machine = None

    def check_for_leaks(self):
        """kmemleak reports an object once it has found it twice, and five seconds old."""
        if self.name.endswith("debug") and self.machine and self.machine.alive:
            self.machine.unload()
            leaks = self.machine.run("cd /sys/kernel/debug; for i in 1 2; do sleep 5; "
                                     "echo scan >kmemleak; done; cat kmemleak", timeout=1500).out
            assert not leaks


@pytest.fixture(scope="session")
def kernel(request):
    kernel = Kernel(request.param)
    yield kernel
    try:
        kernel.check_for_leaks()
    finally:
        kernel.shut_down()


@pytest.fixture
def guest(kernel, request):
    """A Machine with the module loaded and idle.  One that a test spoils is replaced.
    A file's LOAD, if it has one, gives the arguments of Machine.load()."""
    machine = kernel.boot()
    machine.load(**getattr(request.module, "LOAD", {}))
    yield machine
    try:
        if machine.alive:
            machine.settle()
    except BaseException:
        kernel.shut_down()
        raise


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    report.thin_margins = thin_margins.copy()
    thin_margins.clear()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"guest tests may not skip in CI: {report.longrepr[-1]}"


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """A busy host can starve a recording of samples, so that gets a second try, with a warning.
    A failed assertion may be a rare fault, and gets none."""
    arguments = {name: pyfuncitem.funcargs[name]
                 for name in inspect.signature(pyfuncitem.obj).parameters}
    try:
        pyfuncitem.obj(**arguments)
    except TooFewSamples as failure:
        guest = pyfuncitem.funcargs.get("guest")
        if not guest:
            raise
        warnings.warn(f"needed a second try: {failure}")
        guest.start_again()
        pyfuncitem.obj(**arguments)
    return True
