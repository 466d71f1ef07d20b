# SPDX-License-Identifier: GPL-2.0
"""CRIU cannot dump an arena, so vunwind evict takes it away."""

import pytest
from command import is_plain
from recording import assert_share
from test_limits import HELPERS, RECORD_ALL, STOP_RECORDING, of_pid


def test_criu_dumps_and_restores_a_process_that_was_evicted(guest):
    if guest.kernel == "newest":
        pytest.skip("Debian's criu does not know this kernel's vDSO")
    guest.modprobe("unix_diag", "inet_diag", "tcp_diag", "udp_diag", "raw_diag", "af_packet_diag",
                   "netlink_diag")
    result = guest.run(f"""{HELPERS}
        mkdir images; busybox ip link set lo up
        cp $TOP/.build/bin/chains .
        setsid ./chains plain 1000 </dev/null >/dev/null 2>&1 & target=$!
        {RECORD_ALL}
        await_arena $target
        fails criu dump -t $target -D images
        has_arena $target
        vunwind evict $target
        criu dump -t $target -D images
        wait $target || true
        criu restore -d -D images
        let_run $target 5
        vunwind evict $target; vunwind evict --undo $target
        await_arena $target
        chains plain 0.6 & wait $!
        {STOP_RECORDING}
        echo $!""")
    assert "[vunwind-arena]" in result.err
    assert_share(of_pid(guest.fetch(), result.out), is_plain, 0.99)
