//go:build integration

package integration

import (
	"net"
	"sync"
	"time"
)

// A condition is what a link does to the bytes that cross it.
type condition int

const (
	healthy condition = iota
	slow              // each chunk waits
	silent            // nothing passes, and nobody is told
	severed           // connections are closed
)

// A link is the way from one site to a broker of another, over loopback.
type link struct {
	listener net.Listener
	target   string

	mu        sync.Mutex
	condition condition
	conns     map[net.Conn]bool
}

func newLink(target string) (*link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &link{listener: listener, target: target, conns: map[net.Conn]bool{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go l.serve(conn)
		}
	}()
	return l, nil
}

func (l *link) address() string { return l.listener.Addr().String() }

func (l *link) close() {
	l.listener.Close()
	l.set(severed)
}

func (l *link) set(c condition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.condition = c; c == severed {
		for conn := range l.conns {
			conn.Close()
		}
	}
}

func (l *link) now() condition {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.condition
}

func (l *link) serve(near net.Conn) {
	l.mu.Lock()
	l.conns[near] = true
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.conns, near)
		near.Close()
	}()
	far, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	go l.carry(near, far)
	l.carry(far, near)
}

func (l *link) carry(to, from net.Conn) {
	defer to.Close()
	for chunk := make([]byte, 16<<10); ; {
		n, err := from.Read(chunk)
		for l.now() == silent {
			time.Sleep(pollInterval)
		}
		if l.now() == slow {
			time.Sleep(300 * time.Millisecond)
		}
		if err != nil || l.now() == severed {
			return
		}
		if _, err := to.Write(chunk[:n]); err != nil {
			return
		}
	}
}
