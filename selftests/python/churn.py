# SPDX-License-Identifier: GPL-2.0
"""Compile, run and drop functions, so that their addresses are used again and again.

    churn.py CHILDREN FUNCTIONS

Each is called f_PID_N, is in the file <PID N>, and loops on line N + 2.  Each child is a fork.
"""

import os
import sys
import time


def churn(functions):
    addresses = set()
    pid = os.getpid()
    for n in range(functions):
        scope = {"clock": time.thread_time}
        source = "\n" * n + f"def f_{pid}_{n}(end):\n while clock() < end: sum(range(500))"
        exec(compile(source, f"<{pid} {n}>", "exec"), scope)
        function = scope.pop(f"f_{pid}_{n}")
        addresses.add(id(function.__code__))
        function(time.thread_time() + 0.006)
        del function
    return len(addresses) < functions


for _ in range(int(sys.argv[1])):
    if not os.fork():
        os._exit(0 if churn(int(sys.argv[2])) else 1)
    assert os.wait()[1] == 0, "no address was used twice"
