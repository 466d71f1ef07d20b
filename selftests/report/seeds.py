# SPDX-License-Identifier: GPL-2.0
"""Give the fuzzer of vunwind report sound inputs to start from.  Usage: seeds.py DIRECTORY"""

import sys
from pathlib import Path

from perfdata import BASE, KERNEL, PID, USER, JitDump, Recording, marker, record

TEXT, MODULE, LOGICAL = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000, 0xFE << 56 | 1 << 24


def compressed(data: bytes) -> bytes:
    """A record that holds a Zstandard frame of one raw block."""
    return record(81, 0, b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data)


def main(directory: Path) -> None:
    made, dump = Recording(["cpu-clock", "offcpu-time"]), JitDump()
    made.kernel_map("[kernel.kallsyms]_text", TEXT, 0x1000, TEXT)
    made.kernel_map("[vunwind]", MODULE, 0x1000)
    made.comm("job", is_exec=True)
    made.mmap("/bin/job", size=0x4000)
    made.build("/bin/job", "ab" * 20)
    made.fork(PID + 1, PID + 1)
    made.mmap("//anon", BASE + 0x1000, 0x1000, pid=PID + 1)
    made.ksymbol(LOGICAL, 1 << 24, "py::f:a.py\0f\0a.py")
    made.sample(KERNEL, TEXT, USER, BASE, KERNEL, LOGICAL, USER, BASE + 9, *marker(1))
    made.end_round()
    made.sample(BASE + 0x1000, KERNEL, MODULE + 1, pid=PID + 1, event=1)
    dump.load(2000, 0x1000, 16, "first")
    dump.move(4000, 0x1000, 0x1008, 16)
    seeds = {"file": made.file(), "pipe": made.pipe(), "dump": dump.data,
             "map": b"1000 10 first\r\n\n0x1008 0xA second name\n10"}
    data = b"".join(made.records)
    made.records = [compressed(data[:100]), compressed(data[100:])]
    seeds["compressed"] = made.pipe()
    directory.mkdir(parents=True, exist_ok=True)
    for name, seed in seeds.items():
        (directory / name).write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
