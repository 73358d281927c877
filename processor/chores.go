package processor

import (
	"context"
	"slices"

	"insitu/internal/base/site/part"
	"insitu/internal/config"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

const (
	// roundEpochs is how many epochs pass between two rounds of chores.
	roundEpochs = 12
	// restRounds is how often a site with no events looks at the delivery, for the detections of timers and of other sites.
	restRounds = 10
)

// doChores asks other sites what it takes some bytes to learn, until ctx ends.
// Only the process with the site's sequencer does so, and hardly at all while no events come.
func (s *Site) doChores(ctx context.Context) {
	var events int64
	eventsUntil := s.host.Delivered() // a mark that covers the site's events
	pings := 0
	for round := 1; kafka.Sleep(ctx, roundEpochs*s.deployment.Config.Epoch); round++ {
		sequencer, runsHere := s.sequencer()
		if !runsHere {
			continue
		}
		hadEvents := sequencer.Counts.Events != events
		if hadEvents {
			events = sequencer.Counts.Events
			eventsUntil = sequencer.Mark
		}
		if s.host.Delivered() < eventsUntil || round%restRounds == 0 {
			s.host.LookAtDelivery(ctx)
		}
		if hadEvents && s.deployment.Config.Adapt == config.AutoAdapt {
			s.ping(ctx, pings)
			pings++
		}
	}
}

func (s *Site) sequencer() (_ wire.TaskStatus, runsHere bool) {
	for _, task := range s.Status().Tasks {
		if task.Name == wire.SequencerTask && task.State == wire.Running {
			return task, true
		}
	}
	return wire.TaskStatus{}, false
}

// ping measures the latency to the peer whose turn it is.
func (s *Site) ping(ctx context.Context, turn int) {
	peers := s.peers()
	if len(peers) == 0 {
		return
	}
	peer := peers[turn%len(peers)]
	trip, err := s.deployment.Cluster(peer).RoundTrip(ctx)
	if err == nil { // an outage is no latency
		s.noteLatency(peer, trip/2)
	}
}

// peers lists the other sites of the live version. It begins after this one, so that the sites do not all ping the same.
func (s *Site) peers() []string {
	l := s.host.Ledger()
	if l.Live() == nil {
		return nil
	}
	var before, after []string
	for _, site := range l.Live().Sites {
		switch {
		case site.Whole() == part.Site(s.name) || site.Leaves || l.Lost.Has(site.Name):
		case site.Name < s.name:
			before = append(before, site.Name)
		default:
			after = append(after, site.Name)
		}
	}
	return slices.Concat(after, before)
}
