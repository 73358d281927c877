// Package profiling takes the CPU profiles of the benchmarks.
package profiling

import (
	"errors"
	"os"
	"runtime/pprof"
)

// During does some work, and writes its profile to a file unless the path is empty.
func During(path string, work func() error) (err error) {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return work()
}
