// Package wiretap records what sites say to each other's brokers, and tells what each byte was for.
package wiretap

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Route is the way from one site's processes to another site's brokers.
type Route struct{ From, To string }

// Frame is one request or response of Kafka's protocol.
type Frame struct {
	Route
	Connection int // tells it from the others of its tap
	At         time.Time
	API        kmsg.Key
	Version    int16
	IsResponse bool
	Bytes      []byte // with the size in front
}

// Tap is a proxy for each route, in front of one broker on loopback that stands for those of all sites.
// It keeps every frame in memory, and parses none, so that it takes little CPU time from what it measures.
type Tap struct {
	broker netip.AddrPort

	mu          sync.Mutex
	listeners   []net.Listener
	connections int
	frames      []Frame
}

// New returns a tap that must be closed. The broker must advertise the given address.
func New(broker netip.AddrPort) *Tap { return &Tap{broker: broker} }

// Listen returns the address at which a route's clients find the broker.
func (t *Tap) Listen(route Route) (address string, _ error) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(t.broker.Addr(), 0).String())
	if err != nil {
		return "", err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listeners = append(t.listeners, listener)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go t.serve(route, client)
		}
	}()
	return listener.Addr().String(), nil
}

// Close takes no more connections. Those that are open end with their clients.
func (t *Tap) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, listener := range t.listeners {
		listener.Close()
	}
}

// Frames returns all that have passed, in order.
func (t *Tap) Frames() []Frame {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.frames)
}

func (t *Tap) record(f Frame) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f.At = time.Now()
	t.frames = append(t.frames, f)
}

func (t *Tap) nextConnection() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.connections++
	return t.connections
}

func (t *Tap) serve(route Route, client net.Conn) {
	defer client.Close()
	broker, err := net.Dial("tcp", t.broker.String())
	if err != nil {
		return
	}
	connection := t.nextConnection()
	proxy := client.LocalAddr().(*net.TCPAddr).AddrPort()
	var unanswered sync.Map // requests, by their correlation ids
	go carry(broker, client, func(data []byte) {
		request := Frame{Route: route, Connection: connection, Bytes: data}
		request.API = kmsg.Key(binary.BigEndian.Uint16(data[4:]))
		request.Version = int16(binary.BigEndian.Uint16(data[6:]))
		unanswered.Store(binary.BigEndian.Uint32(data[8:]), request)
		t.record(request)
	})
	carry(client, broker, func(data []byte) {
		request, _ := unanswered.LoadAndDelete(binary.BigEndian.Uint32(data[4:]))
		response := request.(Frame)
		response.IsResponse = true
		response.Bytes = data
		if response.API == kmsg.Metadata || response.API == kmsg.FindCoordinator {
			// A client goes where the broker says, and would leave the proxy.
			copy(data, bytes.ReplaceAll(data, advertised(t.broker), advertised(proxy)))
		}
		t.record(response)
	})
}

// advertised returns an address as the protocol has it: the host, and then the port in four bytes.
func advertised(address netip.AddrPort) []byte {
	return binary.BigEndian.AppendUint32([]byte(address.Addr().String()), uint32(address.Port()))
}

// carry passes on frames until either end closes. It first shows each to visit, which may change it.
func carry(to, from net.Conn, visit func([]byte)) {
	defer to.Close()
	for {
		data, err := readFrame(from)
		if err != nil {
			return
		}
		visit(data)
		_, err = to.Write(data)
		if err != nil {
			return
		}
	}
}

func readFrame(from io.Reader) ([]byte, error) {
	size := make([]byte, 4)
	_, err := io.ReadFull(from, size)
	if err != nil {
		return nil, err
	}
	data := slices.Concat(size, make([]byte, binary.BigEndian.Uint32(size)))
	_, err = io.ReadFull(from, data[len(size):])
	return data, err
}
