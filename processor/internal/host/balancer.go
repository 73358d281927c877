package host

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// watchedBalancer remembers the member's whole assignment. The client's callbacks give
// only changes, so one that a failed rebalance skips would leave a task with two owners, or none.
type watchedBalancer struct {
	kgo.GroupBalancer
	mu         sync.Mutex
	assignment map[string][]int32
}

func (b *watchedBalancer) ParseSyncAssignment(encoded []byte) (map[string][]int32, error) {
	assignment, err := b.GroupBalancer.ParseSyncAssignment(encoded)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.assignment = map[string][]int32{}
	for topic, partitions := range assignment {
		b.assignment[topic] = append(b.assignment[topic], partitions...)
	}
	return assignment, err
}

func (b *watchedBalancer) assigned(topic string) []int32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.assignment[topic]
}
