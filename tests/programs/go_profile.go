// Writes a profile of every allocation, one of them in a function that is inlined.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [100][]byte

func inlined() []byte { return make([]byte, 4096) }

//go:noinline
func fill() {
	for i := range kept {
		kept[i] = inlined()
	}
}

func main() {
	runtime.MemProfileRate = 1
	fill()
	runtime.GC()
	file, err := os.Create(os.Args[1])
	if err == nil {
		err = pprof.Lookup("allocs").WriteTo(file, 0)
	}
	if err != nil {
		panic(err)
	}
}
