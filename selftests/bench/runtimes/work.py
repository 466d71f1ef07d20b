# SPDX-License-Identifier: GPL-2.0
"""For each line of input, do fixed work and print how many nanoseconds it took."""

import sys
import time


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def descend(depth: int) -> int:
    return descend(depth - 1) + 1 if depth else fibonacci(18)


for _ in sys.stdin:
    start = time.monotonic_ns()
    for _round in range(30):
        descend(40)
    print(time.monotonic_ns() - start, flush=True)
