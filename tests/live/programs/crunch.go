// Computes in two nested functions.
package main

import "time"

var sink int

//go:noinline
func crunch() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

//go:noinline
func part() {
	for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
		crunch()
	}
}

func main() {
	part()
}
