# SPDX-License-Identifier: GPL-2.0
"""What needs no guest: the build's refusals, and the manual's references."""

import re
import shutil
import subprocess

import pytest
from guest import KERNELS, TOP


@pytest.mark.parametrize("option", ["USER_RETURN_NOTIFIER", "DYNAMIC_FTRACE_WITH_REGS"])
def test_the_build_names_a_missing_option(kernel, tmp_path, option):
    shutil.copy(TOP / "Kbuild", tmp_path)
    for directory in "module", "vdso-unwind":
        shutil.copytree(TOP / directory, tmp_path / directory)
    (tmp_path / "without.h").write_text(f"#undef CONFIG_{option}\n")
    make = subprocess.run(["make", "-C", KERNELS / kernel.name / "build", f"M={tmp_path}",
                           f"KCFLAGS=-include {tmp_path}/without.h", "module/marker.o"],
                          capture_output=True, text=True)
    assert make.returncode and f"vunwind needs CONFIG_{option}" in make.stderr


def test_the_table_of_hazards_names_real_tests():
    sources = list((TOP / "selftests/kernel").glob("test_*.py"))
    known = {source.stem for source in sources}
    known |= set(re.findall(r"^def (test_\w+)", "".join(s.read_text() for s in sources), re.M))
    named = set(re.findall(r"``(test_\w+)", (TOP / "docs/hazards.rst").read_text()))
    assert len(named) > 20 and named <= known


@pytest.mark.parametrize("header, page", [("vdso-unwind/verdict.h", "verdicts"),
                                          ("module/uapi.h", "module")])
def test_the_manual_explains_every_reason_and_counter(header, page):
    names = re.findall(r"^\tX\(.*, (\w+)\)", (TOP / header).read_text(), re.M)
    text = (TOP / f"docs/{page}.rst").read_text()
    assert len(names) > 10 and not [name for name in names if f"``{name}``" not in text]
