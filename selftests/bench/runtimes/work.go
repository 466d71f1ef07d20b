// SPDX-License-Identifier: GPL-2.0

// For each line of input, do fixed work and print how many nanoseconds it took.
package main

import (
	"bufio"
	"fmt"
	"os"
	"time"
)

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func descend(depth int) int {
	if depth == 0 {
		return fibonacci(18)
	}
	return descend(depth-1) + 1
}

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		start := time.Now()
		for i := 0; i < 800; i++ {
			descend(40)
		}
		fmt.Println(time.Since(start).Nanoseconds())
	}
}
