//go:build amd64 || arm64

package arena

// prefetch is in assembly, since Go has no other way to ask for memory without waiting for it. There must be a span.
//
//go:noescape
func prefetch(spans []span)
