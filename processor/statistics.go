package processor

import (
	"time"

	"insitu/schemas/wire"
)

// takeStatistics moves those that are yet to be published into a status.
func (s *Site) takeStatistics(status *wire.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status.Epochs = s.epochs
	status.Latencies = s.latencies
	s.epochs = nil
	s.latencies = nil
}

func (s *Site) noteEpoch(epoch wire.Epoch) {
	s.mu.Lock()
	s.epochs = wire.AddEpoch(s.epochs, epoch)
	s.mu.Unlock()
	if s.options.Measured != nil {
		s.options.Measured(epoch)
	}
}

func (s *Site) noteLatency(peer string, latency time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latencies == nil {
		s.latencies = map[string]int64{}
	}
	s.latencies[peer] = latency.Microseconds()
}
