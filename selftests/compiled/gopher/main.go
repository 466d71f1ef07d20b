// SPDX-License-Identifier: GPL-2.0

// Usage: gopher SECONDS MODE...
//
// Each mode keeps one part of Go's runtime busy for that long.  "fixed" does
// SECONDS million rounds of work at a depth of 64 instead.
package main

import (
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var (
	amount float64
	result int
	kept   [4096]*[]int
	modes  = map[string]func(){
		"calls": calls, "growth": growth, "garbage": garbage, "channels": channels,
		"clock": clock, "signals": signals, "panics": panics,
	}
)

//go:noinline
func burn(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum += i ^ sum>>3
	}
	return sum
}

//go:noinline
func descend(depth, rounds int) int {
	if depth == 1 {
		return burn(rounds) + 1
	}
	return descend(depth-1, rounds) + 1
}

//go:noinline
func calls() {
	result += descend(20, 100000)
}

// A new goroutine's stack is small, and is copied each time that it doubles.
//
//go:noinline
func growth() {
	done := make(chan int)
	go grow(done)
	<-done
}

//go:noinline
func grow(done chan int) {
	done <- descend(500, 1)
}

//go:noinline
func garbage() {
	for i := range kept {
		numbers := make([]int, i%200)
		kept[i] = &numbers
	}
	if _, err := json.Marshal(kept[:50]); err != nil {
		log.Fatal(err)
	}
}

//go:noinline
func channels() {
	ball := make(chan int)
	go receive(ball)
	for i := 0; i < 500; i++ {
		ball <- i
	}
	close(ball)
}

//go:noinline
func receive(ball chan int) {
	for range ball {
		runtime.Gosched()
	}
}

//go:noinline
func clock() {
	for i := 0; i < 100; i++ {
		result += time.Now().Nanosecond()
	}
}

//go:noinline
func signals() {
	for i := 0; i < 20; i++ {
		if err := syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1); err != nil {
			log.Fatal(err)
		}
	}
}

//go:noinline
func panics() {
	defer rescue()
	result += fault(nil)
}

//go:noinline
func fault(p *int) int {
	return *p
}

//go:noinline
func rescue() {
	if recover() == nil {
		log.Fatal("no panic")
	}
	result += burn(20000)
}

//go:noinline
func repeat(mode func()) {
	for start := time.Now(); time.Since(start).Seconds() < amount; {
		mode()
	}
}

func main() {
	var err error

	if len(os.Args) < 3 {
		log.Fatal("usage: gopher SECONDS MODE...")
	}
	if amount, err = strconv.ParseFloat(os.Args[1], 64); err != nil {
		log.Fatal(err)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	for _, name := range os.Args[2:] {
		if name == "fixed" {
			result += descend(60, int(amount*1e6))
		} else if modes[name] != nil {
			repeat(modes[name])
		} else {
			log.Fatalf("no mode %q", name)
		}
	}
}
