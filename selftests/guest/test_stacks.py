# SPDX-License-Identifier: GPL-2.0
"""Awkward stacks, from the programs in selftests/stacks.  Each test is one recording."""

import functools
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from guest import BUILD
from languages import is_native
from recording import assert_share, but_for_busy
from test_stacks_stock import file_offset, reaches_root

SELFTESTS = Path(__file__).resolve().parent.parent
BIN = BUILD / "bin"
SOURCES = [*(SELFTESTS / "stacks").glob("*.c"), SELFTESTS / "stacks/stacks.h",
           SELFTESTS / "workloads/workload.h"]
OWN = {"main", "layer"} | {name for source in SOURCES
                           for name in re.findall(r"^FRAME .*?(\w+)\([^(]", source.read_text(), re.M)}

# Chains are root first.  Whatever belongs to the C library, the loader or the vDSO is "c".
C = "(;c)*"
SPIN = "(;spin(;burn)?)?"
WORK = f"(;busy(;work(;burn|{C}))?)?"
LAYER = f"(;layer{WORK})?"
GLIBC_MAIN, MUSL_MAIN = "c;c;c;main", "c;c;main"

# What is below main(), for each mode
MODES = {
    "plain": f"plain(;choose(;variable{SPIN})?|{C})",
    "realigned": f"realigned(;aligned{SPIN}|{C})",
    "edges": f"edges((;saver){{0,3}}|{C})",
    "stale": f"stale((;litter){{0,71}}|;untidy{SPIN}|{C})",
    "signals": f"signals{C}(;outer_handler{C}(;inner_handler{SPIN})?)?",
    "clocks": f"clocks{C}",
    "vforks": f"vforks{C}",
    "noreturn": f"noreturn(;doomed(;depart({SPIN}|{C}))?|{C})",
    "blocking": f"blocking{C}",
    "library": f"library{C}(;compare{C})?",
    "gmp": f"gmp(;libgmp)*{C}",
    "crypto": "crypto(;libcrypto|;c)*",
    "ffi": f"ffi(;libffi|;generated_code)*(;closure_body|{C})",
    "generated": f"generated(;generated_code{SPIN}|{C})",
    "context": f"context{C}",
    "fiber": f"fiber{C}",
    "reloaded": f"reloaded({LAYER}|{C})",
    "deleted": f"deleted(;use{LAYER}|(;use)?{C})",
    "replaced": f"replaced(;use{LAYER}|(;use)?{C})",
    "memfd": f"memfd(;use{LAYER}|(;use)?{C})",
    "huge": f"huge({WORK}|{C})",
    "paged_out": f"paged_out({LAYER}|{C})",
}
# The stacks that do not start in main()
OTHER_ROOTS = {
    "blocking": f"c;c(;echo{C})?",
    "context": f"c;fiber_main({SPIN}|{C})",
    "fiber": f"last_fiber(;fiber_main)?({SPIN}|{C})",
}
EXACT, GUESSED, EITHER = ["complete"], ["guessed"], ["complete", "guessed"]


@functools.cache
def own_functions(path):
    symbols = subprocess.run(["nm", "-S", path], capture_output=True, text=True, check=True).stdout
    return [(file_offset(path.read_bytes(), int(start, 16)), int(size, 16), name)
            for start, size, name in re.findall(r"(\w+) (\w+) [tT] (\w+)$", symbols, re.M)
            if name in OWN]


def name_functions(samples, program):
    """perf does not look a return address up one byte earlier, nor find a file that is gone or
    was in another namespace."""
    for depth, frame in (pair for sample in samples for pair in enumerate(sample.user)):
        if Path(frame.file).name == program:
            path = BIN / program
        elif re.search(r"/(copy\.so|memfd:layer)", frame.symbol + frame.file):
            path = BIN / "layer-200.so"
        else:
            continue
        frame.file = str(path)
        frame.symbol = next((name for start, size, name in own_functions(path)
                             if 0 <= frame.address - bool(depth) - start < size), "[unknown]")
    return samples


def name_of(frame):
    if frame.symbol in OWN:
        return frame.symbol
    if re.search(r"/perf-\d+\.map|//anon", frame.file):
        return "generated_code"
    library = re.search(r"/(libgmp|libcrypto|libffi)\.", frame.file)
    return library[1] if library else "c"


def chain_of(sample):
    return ";".join(name_of(frame) for frame in reversed(sample.user))


def record_once(guest, commands, seconds, rate):
    links = "".join(f"ln -sf {BIN}/{program} {name}\n" for name, (program, _) in commands.items())
    script = "".join(f"{line.format(program=f'./{name}', seconds=seconds)}\n"
                     for name, (_, line) in commands.items())
    guest.run(f"{links}cat >script <<'END'\n{script}END")
    recording = guest.record("sh -e script", f"-F {rate}")
    return {name: name_functions(recording.of(name), program)
            for name, (program, _) in commands.items()}


def record(guest, commands):
    """Run each (program, shell line) under a name of its own, and return the samples by name.
    A guest on a busy host misses timer ticks, so those with few samples run again for longer.
    In a loop of vfork() the kernel hands the parent's clock to each child, and only a period
    shorter than one turn ever ends, so the last runs sample faster.  No sample is thrown away."""
    samples = {name: [] for name in commands}
    usual = 2999 if is_native(guest) else 999
    for seconds, rate in (0.25, usual), (1, usual), (2, 4999), (6, 4999):
        wanting = {name: commands[name] for name in commands if len(samples[name]) < 130}
        for name, more in record_once(guest, wanting, seconds, rate).items() if wanting else ():
            samples[name] += more
    return samples


def run(program, mode, arguments=""):
    return program, f"{{program}} {mode} {{seconds}} {arguments}"


def assert_chains(samples, mode, verdicts, main=GLIBC_MAIN):
    """99% are right, and a good part are in the mode, with one of these verdicts."""
    busy = re.compile("|".join(filter(None, [f"{main};{MODES[mode]}", OTHER_ROOTS.get(mode)])))
    # Before and after main(), constructors and destructors run.
    outside = re.compile(f"{main}{C}|c(;c|;lib[a-z]+)*")

    def is_right(sample):
        chain = chain_of(sample)
        # Until it changes stacks, fiber() is an ordinary function.
        if mode == "fiber" and chain == f"{main};fiber":
            return sample.verdict == "complete"
        if busy.fullmatch(chain):
            return sample.verdict in verdicts or sample.verdict == "guessed" and chain.endswith(";c")
        return sample.verdict in EITHER and outside.fullmatch(chain) and reaches_root(sample)

    wrong = Counter(f"{s.verdict} {chain_of(s)}" for s in samples if not is_right(s))
    print(mode, *(f"[{n} {chain}]" for chain, n in wrong.most_common(12)), end=" ")
    assert_share(samples, is_right, 0.99)
    assert sum(bool(busy.fullmatch(chain_of(s))) and s.verdict in verdicts
               for s in samples) >= len(samples) / 3


KINDS = ["plain", "realigned", "edges", "stale", "signals", "clocks", "vforks", "noreturn",
         "blocking", "library"]


def test_every_kind_of_cfi(guest):
    samples = record(guest, {mode: run("kinds-bfd", mode) for mode in KINDS})
    for mode in KINDS:
        assert_chains(samples[mode], mode, EXACT)


def test_lazy_binding(guest):
    samples = record(guest, {"lazy": ("kinds-bfd", "LD_BIND_NOT=1 {program} library {seconds}")})["lazy"]
    assert_chains(samples, "library", EXACT)
    assert sum(s.user[0].name == "ld" and "library" in s.chain for s in samples) > len(samples) / 10


def test_the_loader_before_main(guest):
    loop = "for i in $(seq 0 0.08 {seconds}); do {program} context 0; done"
    samples = record(guest, {"loader": ("foreign", loop)})["loader"]
    loading = [s for s in samples if s.user[0].name == "ld" and "main" not in s.chain]
    assert_share(loading, lambda s: s.verdict in EITHER and reaches_root(s), 0.99, 40)
    assert len(loading) >= len(samples) / 3
    assert sum(s.verdict == "complete" for s in loading) >= 0.9 * len(loading)


@pytest.mark.parametrize("programs", ["gold lld mold nopie static staticpie", "sframe1", "sframe2 sframe3"])
def test_every_linker_and_sframe(guest, programs):
    if "sframe2" in programs and not (BIN / "kinds-sframe2").exists():
        pytest.skip("SFrame 2 and 3 need conda-forge's binutils, and micromamba is not installed")
    samples = record(guest, {name: run(f"kinds-{name}", "signals") for name in programs.split()})
    for name in programs.split():
        # A copy has only the signal stack, so what lies beyond that is a guess.
        is_copied = guest.kernel == "copy" or guest.kernel == "signal" and "static" in name
        assert_chains(samples[name], "signals", EITHER if is_copied else EXACT)


@pytest.mark.parametrize("program, main, modes", [
    ("musl", MUSL_MAIN, "stale signals noreturn blocking library"),
    ("musl-stat", MUSL_MAIN, "signals blocking library"),
    ("bare", GLIBC_MAIN, "plain realigned edges stale noreturn")])
def test_code_without_unwind_data_is_guessed_rightly(guest, program, main, modes):
    samples = record(guest, {mode: run(f"kinds-{program}", mode) for mode in modes.split()})
    for mode in modes.split():
        assert_chains(samples[mode], mode, GUESSED, main)


def test_assembly_generated_code_and_fibers(guest):
    modes = {"gmp": EITHER, "crypto": EITHER, "ffi": EITHER, "generated": EITHER, "context": EXACT,
             "fiber": GUESSED}
    samples = record(guest, {mode: run("foreign", mode) for mode in modes})
    for mode, verdicts in modes.items():
        assert_chains(samples[mode], mode, verdicts)
    generated = [s for s in samples["generated"] if "generated_code" in chain_of(s)]
    assert {s.verdict for s in but_for_busy(generated)} == {"guessed"}


LAYERS = f"{BIN}/layer-200.so {BIN}/layer-1000.so"


def test_a_changing_address_space(guest):
    modes = ["reloaded", "deleted", "replaced", "memfd", "huge", "paged_out"]
    samples = record(guest, {mode: run("moving", mode, LAYERS) for mode in modes})
    for mode in modes:
        assert_chains(samples[mode], mode, EXACT)


def test_libraries_with_no_build_id_that_take_each_others_place(guest):
    samples = record(guest, {"reloaded": run("moving", "reloaded", LAYERS.replace(".so", "-no-id.so"))})
    assert_chains(samples["reloaded"], "reloaded", EXACT)


def test_mount_and_pid_namespaces(guest):
    """The program is at a path that does not exist outside, and has no search table."""
    line = ("unshare --mount --pid --fork sh -c 'mount -t tmpfs none /mnt && "
            "cp {program} /mnt && /mnt/{program} plain {seconds}'")
    samples = record(guest, {"kinds-static": ("kinds-static", line)})
    assert_chains(samples["kinds-static"], "plain", EXACT)


def test_debug_frame_wherever_it_is_kept(guest):
    """The recorder supplies a table when it sees the file mapped, in time for the second run."""
    names = ["debug", "zlib", "zdebug", "mini", "link", "id"]
    guest.expect_message("evm: overlay not supported")
    guest.run(f"""id=$(readelf -n {BIN}/kinds-id | sed -n 's|.*Build ID: \\(..\\)|\\1/|p')
                  mkdir -p /usr/lib/debug/.build-id/${{id%/*}}
                  ln -sf {BIN}/../stacks/kinds-id.full /usr/lib/debug/.build-id/$id.debug""")
    samples = record(guest, {name: (f"kinds-{name}", f"kinds-{name} plain 0.1; "
                                    "{program} plain {seconds}") for name in names})
    for name in names:
        assert_chains(samples[name], "plain", EXACT)
