// Two goroutines pass a number back and forth, each working on it for ROUNDS steps. Prints nanoseconds per hand-over.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

func work(number, rounds int) int {
	for i := 0; i < rounds; i++ {
		number = number*31 + i
	}
	return number
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	there, back := make(chan int), make(chan int)
	go func() {
		for number := range there {
			back <- work(number, rounds)
		}
	}()
	start, count := time.Now(), 0
	for number := 0; count%64 != 0 || time.Since(start) < 300*time.Millisecond; count += 2 {
		there <- work(number, rounds)
		number = <-back
	}
	fmt.Println(time.Since(start).Nanoseconds() / int64(count))
}
