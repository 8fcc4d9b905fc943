// More calls are open at once than fit in a table of 65,536, and all of them finish.
package main

import "sync"

const calls = 70000

//go:noinline
func handle(entered *sync.WaitGroup, gate chan bool) {
	entered.Done()
	<-gate
}

func main() {
	var entered, finished sync.WaitGroup
	gate := make(chan bool)
	entered.Add(calls)
	finished.Add(calls)
	for i := 0; i < calls; i++ {
		go func() {
			handle(&entered, gate)
			finished.Done()
		}()
	}
	entered.Wait()
	close(gate)
	finished.Wait()
}
