package optimizer

import (
	"fmt"
	"slices"
	"time"

	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

// The least that a new plan must save, so that noise around a tie moves nothing.
const costHysteresis, bytesHysteresis = 0.1, 0.2

// Keys that move do not move back by noise, so less is enough for that.
const movesHysteresis = 0.05

// Review plans the base's own rules anew for the request's measurements. It returns nil unless
// that saves enough, and within the payback saves more than it costs to move.
func Review(asked planning.Request, payback time.Duration) (*planning.Better, error) {
	r := request(asked)
	best, err := r.withMoves().plan(false)
	if err != nil {
		return nil, err
	}
	current, err := r.plan(true)
	if err != nil {
		return nil, err
	}
	if !SamePlacement(current, r.Succession.Base) {
		best.Reason = "rules that had to be pushed can have the strategies that they ask for again"
		return &planning.Better{Plan: best, Margin: 1}, nil
	}
	movesOnly := SamePlacement(current, best)
	if movesOnly && !best.MovesKeys() {
		return nil, nil
	}
	const itemBytes, laneBytes = 12, 3000
	moving := itemBytes * float64(r.Measurements.StateItems)
	connecting := laneBytes * float64(len(best.Summary().Links))

	better := &planning.Better{Plan: best}
	now, then := gathering(current), gathering(best)
	paysBack := (now-then)*payback.Seconds() > moving+connecting
	if movesOnly {
		if then >= (1-movesHysteresis)*now || !paysBack {
			return nil, nil
		}
		best.Reason = fmt.Sprintf("measured drift: keys move to the sites where they are seen, and %s cross the WAN instead of %s", plan.Rate(then), plan.Rate(now))
		better.Margin = 1 - then/now
		return better, nil
	}
	if then < (1-bytesHysteresis)*now && paysBack {
		best.Reason = fmt.Sprintf("measured drift: %s, and %s cross the WAN instead of %s", mainMove(current, best), plan.Rate(then), plan.Rate(now))
		better.Margin = 1 - bytesHysteresis - then/now
	}

	// A plan that sends about as much may still send it over shorter paths.
	bytes, now := totals(current)
	_, then = totals(best)
	meanLatency := now / bytes
	paysBack = (now-then)*payback.Seconds() > moving*meanLatency
	sameStrategies := slices.EqualFunc(current.Statements, best.Statements, func(a, b plan.Statement) bool { return a.Strategy == b.Strategy })
	if margin := 1 - costHysteresis - then/now; sameStrategies && margin > better.Margin && paysBack {
		best.Reason = fmt.Sprintf("measured drift: %s, which costs %.0f %% less", mainMove(current, best), 100*(1-then/now))
		better.Margin = margin
	}
	if better.Margin == 0 {
		return nil, nil
	}
	return better, nil
}

// withMoves returns a request that also moves keys, if some have left their homes.
func (r request) withMoves() *request {
	succession := *r.Succession
	for _, strays := range r.Measurements.Strays {
		succession.MovesKeys = succession.MovesKeys || strays > 0
	}
	r.Succession = &succession
	return &r
}

// gathering returns the bytes that bring events to the rules. No strategy changes the rest.
func gathering(p *plan.Plan) float64 {
	return p.Estimate.Bytes - p.Estimate.Detections - p.Estimate.Statuses
}

// mainMove describes the statement whose move saves the most.
func mainMove(current, best *plan.Plan) (text string) {
	most := 0.0
	for i, now := range current.Statements {
		then := best.Statements[i]
		saved := now.Cost - then.Cost
		if !samePlace(now, then) && (text == "" || saved > most) {
			most = saved
			text = fmt.Sprintf("%s goes from %s at %s to %s at %s", then.Name, now.Strategy, now.Coordinator, then.Strategy, then.Coordinator)
		}
	}
	return text
}

func totals(p *plan.Plan) (bytes, cost float64) {
	for _, s := range p.Statements {
		bytes += s.Bytes
		cost += s.Cost
	}
	return bytes, cost
}

// SamePlacement reports whether two plans of the same rules run them alike.
func SamePlacement(a, b *plan.Plan) bool {
	return slices.EqualFunc(a.Statements, b.Statements, samePlace)
}

func samePlace(a, b plan.Statement) bool {
	return a.Strategy == b.Strategy && a.Coordinator == b.Coordinator
}
