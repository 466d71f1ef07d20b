# SPDX-License-Identifier: GPL-2.0
"""Greenlets that are resumed from other places than they were started in.

Usage: greenlets.py MODE SECONDS [LIBVUNWIND]
"""

import functools
import itertools
import os
import signal
import sys
import time

import greenlet

END = time.monotonic() + float(sys.argv[2])
TOP = greenlet.getcurrent()


def burn():
    for _ in itertools.repeat(0, 100_000):
        pass


def in_child(*_):
    TOP.switch()
    while True:
        burn()
        TOP.switch()


def in_main():
    burn()


def resumed():
    """sorted() leaves frames above the greenlet's base that look just like live ones."""
    child = greenlet.greenlet(in_child)
    sorted([0], key=child.switch)
    while time.monotonic() < END:
        functools.reduce(child.switch, [0, 1])
        in_main()


def descend(depth, function):
    """Each level is a call of the evaluation loop, so a switch has much stack to copy."""
    return functools.reduce(lambda *_: descend(depth - 1, function), [0, 1]) if depth else function()


def bounce():
    while True:
        TOP.switch()


def switching():
    children = [greenlet.greenlet(functools.partial(descend, n, bounce)) for n in (3, 11)]
    while time.monotonic() < END:
        for _ in range(100):
            for child in children:
                child.switch()


def interrupted():
    """A signal's frame lies where the greenlet that was left has had its calls."""
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, float(sys.argv[3]), float(sys.argv[3]))
    switching()
    signal.setitimer(signal.ITIMER_REAL, 0)


def asleep(*_):
    TOP.switch()
    os.close(os.open("ready", os.O_CREAT))
    time.sleep(100)


def sleeping():
    child = greenlet.greenlet(asleep)
    sorted([0], key=child.switch)
    functools.reduce(child.switch, [0, 1])


def own_backtrace():
    """Print the verdict and the outermost function or its file, in a greenlet and in the main one."""
    import ctypes

    def show(*_):
        frames, verdict, info = (ctypes.c_void_p * 256)(), ctypes.c_int(), (ctypes.c_char_p * 4)()
        nr = ctypes.CDLL(sys.argv[3]).vunwind_backtrace_from(None, frames, 256, ctypes.byref(verdict))
        ctypes.CDLL(None).dladdr(ctypes.c_void_p(frames[nr - 1]), info)
        print(verdict.value, (info[2] or os.path.basename(info[0])).decode())

    child = greenlet.greenlet(lambda *_: show(TOP.switch()))
    sorted([0], key=child.switch)
    functools.reduce(child.switch, [0, 1])
    show()


def served():
    import gevent
    from gevent import socket

    def in_child(connection):
        end = time.monotonic() + float(sys.argv[2])
        while connection.send(b"x") and time.monotonic() < end and connection.recv(1):
            burn()
        connection.shutdown(socket.SHUT_WR)

    pairs = [socket.socketpair() for _ in range(3)]
    gevent.joinall([gevent.spawn(in_child, end) for pair in pairs for end in pair])


globals()[sys.argv[1]]()
