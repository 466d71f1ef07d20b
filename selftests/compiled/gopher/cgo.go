// SPDX-License-Identifier: GPL-2.0

package main

// #cgo CFLAGS: -O2 -fomit-frame-pointer -Wall
// #include "native.h"
import "C"

func init() {
	modes["out"] = out
	modes["back"] = back
	modes["foreign"] = foreign
}

//go:noinline
func out() {
	for i := 0; i < 100; i++ {
		C.c_outer(500)
	}
}

// Go calls C, which calls Go, and so on, three times over.
//
//go:noinline
func back() {
	for i := 0; i < 20; i++ {
		C.c_relay(3)
	}
}

// A thread that C has made calls Go.
//
//go:noinline
func foreign() {
	C.c_spawn(200)
}

//export goRelay
//go:noinline
func goRelay(level C.int) {
	if level > 1 {
		C.c_relay(level - 1)
	} else {
		descend(3, 2000)
		C.c_outer(2000)
	}
}
