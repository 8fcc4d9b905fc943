// Goroutines whose stacks grow, and which change threads, inside the marked function.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func handle(depth int) int {
	var padding [512]int
	padding[depth] = depth
	if depth == 0 {
		time.Sleep(2 * time.Millisecond)
		return 0
	}
	return handle(depth-1) + padding[depth/2]
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 20; i++ {
		group.Add(1)
		go func() {
			start := time.Now()
			handle(8)
			fmt.Println(time.Since(start).Nanoseconds())
			group.Done()
		}()
	}
	group.Wait()
}
