// Jobs that begin in one goroutine and end in another, in another order. Prints bounds on the time of each.
package main

import (
	"fmt"
	"time"
)

type job struct{ beforeBegin, afterBegin, beforeEnd, afterEnd time.Time }

var jobs [12]job
var last *job

//go:noinline
func submit(j *job) { last = j }

//go:noinline
func complete(status int, j *job) { last = j }

func main() {
	for i := range jobs {
		jobs[i].beforeBegin = time.Now()
		submit(&jobs[i])
		jobs[i].afterBegin = time.Now()
	}
	done := make(chan bool)
	go func() {
		for i := len(jobs) - 1; i >= 0; i-- {
			time.Sleep(2 * time.Millisecond)
			jobs[i].beforeEnd = time.Now()
			complete(0, &jobs[i])
			jobs[i].afterEnd = time.Now()
		}
		close(done)
	}()
	<-done
	for _, j := range jobs {
		fmt.Println(j.beforeEnd.Sub(j.afterBegin).Nanoseconds(), j.afterEnd.Sub(j.beforeBegin).Nanoseconds())
	}
}
