// Usage: go_timed MODE. It prints how long its functions took, in nanoseconds, as JSON.
package main

/*
long thread_ns(void);
void spin_in_c(long ns);
void call_back(void);
*/
import "C"

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

var (
	totalsLock sync.Mutex
	totals     = map[string]int64{}
	cacheLock  sync.Mutex
	sink       int
	kept       [][]byte
)

func add(name string, ns int64) {
	totalsLock.Lock()
	totals["main."+name] += ns
	totalsLock.Unlock()
}

// The goroutine must be locked to its thread.
func onCPU(name string, work func()) {
	start := C.thread_ns()
	work()
	add(name, int64(C.thread_ns()-start))
}

func offCPU(name string, wait func()) {
	start := time.Now()
	wait()
	add(name, int64(time.Since(start)))
}

//go:noinline
func compute(rounds int) {
	for i := 0; i < rounds; i++ {
		sink += i * i % 7
	}
}

//go:noinline
func callC() { C.spin_in_c(30e6) }

//go:noinline
func readClock() {
	for i := 0; i < 400000; i++ {
		sink += time.Now().Nanosecond()
	}
}

// Large objects are allocated on the system stack.
//
//go:noinline
func allocate() {
	for i := 0; i < 2000; i++ {
		kept = append(kept[:0], make([]byte, 64<<10))
	}
}

//go:noinline
//export calledBack
func calledBack() { compute(10e6) }

//go:noinline
func callThroughC() { C.call_back() }

// Collections come between the timings. They park the goroutine, and its thread's clock would count the scheduler.
func cpu() {
	runtime.LockOSThread()
	debug.SetGCPercent(-1)
	for i := 0; i < 12; i++ {
		runtime.GC()
		onCPU("callC", callC)
		onCPU("readClock", readClock)
		onCPU("allocate", allocate)
		onCPU("callThroughC", callThroughC)
	}
}

//go:noinline
func refresh(held chan bool) {
	cacheLock.Lock()
	held <- true
	time.Sleep(30 * time.Millisecond)
	cacheLock.Unlock()
}

//go:noinline
func lookUp() {
	cacheLock.Lock()
	cacheLock.Unlock()
}

//go:noinline
func produce(results chan int) {
	time.Sleep(20 * time.Millisecond)
	results <- 1
}

//go:noinline
func consume(results chan int) { <-results }

//go:noinline
func answer(listener net.Listener) {
	peer, _ := listener.Accept()
	for word := []byte{0}; ; peer.Write(word) {
		peer.Read(word)
		time.Sleep(15 * time.Millisecond)
	}
}

//go:noinline
func ask(peer net.Conn) {
	word := []byte{0}
	peer.Write(word)
	peer.Read(word)
}

//go:noinline
func nap() { time.Sleep(10 * time.Millisecond) }

//go:noinline
func job(peer net.Conn) {
	held, results := make(chan bool), make(chan int)
	go refresh(held)
	<-held
	offCPU("lookUp", lookUp)
	go produce(results)
	offCPU("consume", func() { consume(results) })
	offCPU("ask", func() { ask(peer) })
	offCPU("nap", nap)
}

// It has nothing to do with the jobs, and takes over their thread whenever they park.
//
//go:noinline
func stranger() {
	for {
		compute(100000)
		runtime.Gosched()
	}
}

func jobs(count int) {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go answer(listener)
	peer, _ := net.Dial("tcp", listener.Addr().String())
	for i := 0; i < count; i++ {
		job(peer)
	}
}

func serveHTTP(work func()) *net.TCPAddr {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { work() }))
	return listener.Addr().(*net.TCPAddr)
}

func get(server *net.TCPAddr) {
	reply, _ := http.Get("http://" + server.String())
	reply.Body.Close()
}

// One service calls a backend and one sleeps, while a stranger keeps calling another backend.
func tiers() {
	backend, other := serveHTTP(nap), serveHTTP(func() { time.Sleep(7 * time.Millisecond) })
	caller := serveHTTP(func() { offCPU("get", func() { get(backend) }) })
	sleeper := serveHTTP(func() { time.Sleep(25 * time.Millisecond) })
	go func() {
		for {
			get(other)
		}
	}()
	for i := 0; i < 20; i++ {
		get(caller)
		get(sleeper)
	}
	add("caller", int64(caller.Port))
	add("sleeper", int64(sleeper.Port))
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		C.spin_in_c(100e6)
		return 0
	}
	return descend(depth-1) + 1
}

type node struct{ left, right *node }

//go:noinline
func grow(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{grow(depth - 1), grow(depth - 1)}
}

func main() {
	switch os.Args[1] {
	case "cpu":
		cpu()
	case "jobs":
		jobs(10)
	case "serve":
		fmt.Println("ready")
		jobs(1000)
	case "stranger":
		runtime.GOMAXPROCS(1)
		go stranger()
		jobs(6)
	case "tiers":
		tiers()
	case "deep":
		descend(1000)
		descend(200000)
	case "brief":
		C.spin_in_c(50e6)
	case "garbage":
		live := grow(19)
		for i := 0; i < 600; i++ {
			grow(13)
		}
		runtime.KeepAlive(live)
	}
	json.NewEncoder(os.Stdout).Encode(totals)
}
