# SPDX-License-Identifier: GPL-2.0
"""Which files of tests `make test` and CI run on which kernels.  `make test-guest` runs all."""

from fnmatch import fnmatch

DEBIAN = ["6.1", "6.12", "6.12-rt", "newest"]

# The tests of the module itself run on each of these.  6.12 has its turn as 6.12-rt and as debug.
CORE = "blocking events guest harm kernels races rseq".split()
CORE_KERNELS = ["6.1", "newest", "6.12-rt"]

# What each kernel runs besides.  Files that lean on the kernel's private parts are on the oldest
# and on the newest.
SHARES = {
    "6.1": "build criu limits perf python record_continuous record_stalls jvm_node".split(),
    "6.12": "bpf chains compiled doctor recipes record report stacks_stock stored_names".split(),
    "6.12-rt": "greenlet library record_off_cpu releases stacks stress tables java languages node".split(),
    "newest": "build bystanders kernel_selftests limits perf record_events stack stack_names".split(),
    "debug": "harm races".split(),
}
# For a file that is not named above
DEFAULT = "6.12"

# What runs on this machine with each of the other sources, as FILE or FILE::TEST; less what has a "-".
NATIVE = {
    "signal": """agent sources habits usage chains compiled garbage greenlet java jvm_node languages
        languages_stock node python stacks stacks_stock stored_names held_files -stored_names::*replaced_before* -held_files::*written_after*
        -chains::*perf_shows* -chains::*bend* -compiled::*stripped_go* -greenlet::*unchanged_perf
        -jvm_node::*perf_map* -python::*later_recorder* -python::*ordinary_user
        -python::*second_recorder* -python::*lost_records -python::*asleep_already -python::*odd_names_and_waits -stacks::*wherever_it_is_kept""".split(),
    "copy": """stacks_stock record_off_cpu chains::*stock_program* stacks::*every_* stacks::*lazy*
        stacks::*loader* stacks::*namespaces -stacks::*every_kind* -record_off_cpu::*the_right*
        stack_names stored_names::*its_path_says stored_names::*such_a_library*
        stored_names::*replaced_before* held_files::*written_after*""".split(),
}
ONLY_NATIVE = "agent garbage held_files languages_stock sources habits usage".split()


# What an arm64 guest runs, likewise; a test's name ends with its parameters in brackets.  The rest
# needs x86-64, or programs that the guest lacks.
ARM64 = """arm64 arm64_events arm64_languages bpf chains events harm perf races rseq record_off_cpu
    stacks_stock library stacks bystanders stack compiled::*stripped_go*debian* kernels
    -chains::*cc1* -events::*last_check* -harm::*32_bit* -harm::*far_jump* -harm::*protection_keys*
    -races::*nmis* -perf::*primed* -stacks_stock::*git* -stacks_stock::*musl* -stacks::*gold*
    -stacks::*sframe2* -stacks::*musl* -stacks::*wherever* -stacks::*no_build_id* -stack::*eu_stack*
    -bystanders::*own_ideas* -bystanders::*32_bit* -bystanders::*unrelated_uprobe* -stack::*needs_a_table* -kernels::*fred* -kernels::*batched* -bystanders::*core_dump*""".split()
# The share of that for CI, and the one for the debug kernel
ARM64_SHARES = {
    "arm64": """races harm::*unharmed* harm::*astray*fault]* arm64::*unharmed* arm64::*self_checking* arm64::*uprobes*-p]
        arm64::*awkward*module* arm64::*32_bit* arm64::*each_source*module* arm64::*stepping*kinds*
        arm64_events::*workload*server* arm64_events::*debians*sqlite3* arm64_languages::*python*""".split(),
    "arm64-debug": "races arm64_events::*nmis_come* arm64_events::*nmis_harm*registers*".split(),
}


def is_among(test, patterns):
    def matches(pattern):
        return fnmatch(test, pattern if "::" in pattern else f"{pattern}::*")
    return any(map(matches, patterns)) and not any(matches(p[1:]) for p in patterns if p[0] == "-")


def is_native(test, source):
    """A test that needs no machine has no source, and runs with the first."""
    return is_among(test, NATIVE[source or "signal"])


def is_for_arm64(test, kernel, only_share):
    only_share = only_share or kernel == "arm64-debug"
    return is_among(test, ARM64) and (not only_share or is_among(test, ARM64_SHARES.get(kernel, ARM64_SHARES["arm64"])))


def part_of(name):
    return "core" if name in CORE else "rest"


def kernels_for(name, available):
    """Where test_NAME.py runs.  If none of its kernels is available, the first stands in."""
    planned = CORE_KERNELS * (name in CORE) + [k for k, names in SHARES.items() if name in names]
    return [k for k in planned or [DEFAULT] if k in available] or available[:1]
