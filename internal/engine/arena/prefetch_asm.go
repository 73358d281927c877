//go:build amd64 || arm64

package arena

import "unsafe"

// prefetch is in assembly, since Go has no other way to ask for memory without waiting for it.
//
//go:noescape
func prefetch(base unsafe.Pointer, from, to int)
