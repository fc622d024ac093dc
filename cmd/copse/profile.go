package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
)

// startProfile profiles the process into dir, if there is one, until stop is called.
func startProfile(dir string) (stop func() error, err error) {
	if dir == "" {
		runtime.MemProfileRate = 0
		return func() error { return nil }, nil
	}
	create := func(kind string) (*os.File, error) {
		return os.Create(filepath.Join(dir, fmt.Sprintf("%d-%s.prof", os.Getpid(), kind)))
	}
	cpu, err := create("cpu")
	if err != nil {
		return nil, err
	}
	return func() error {
		pprof.StopCPUProfile()
		heap, err := create("heap")
		if err == nil {
			err = errors.Join(pprof.WriteHeapProfile(heap), heap.Close())
		}
		return errors.Join(err, cpu.Close())
	}, pprof.StartCPUProfile(cpu)
}
