//go:build unix

package main

import (
	"math/rand/v2"
	"strconv"

	"insitu/internal/base/event"
	"insitu/internal/base/site"
	"insitu/internal/testkit/workloads"
)

const paymentSchema = "create schema Payment (card string, kind string, merchant int, amount double);\n"

const eventsPerMilli = 10

const (
	merchants = 10_000
	amounts   = 10_000
)

// The kinds of payment.
const (
	buy = iota
	probe
	change
	cashout
	auth
	capture
)

var kindNames = []string{"buy", "probe", "change", "cashout", "auth", "capture"}

type payment struct {
	time                         int64
	card, kind, merchant, amount int32
}

func cardName(card int32) string { return "c" + strconv.Itoa(int(card)) }

// traffic is payments of the one type in paymentSchema, in a form that a plain loop can work on.
type traffic struct {
	scale
	payments []payment
	end      int64 // where the clock stops
}

func newTraffic(payments []payment, s scale) *traffic {
	return &traffic{scale: s, payments: payments, end: payments[len(payments)-1].time}
}

// histories returns each card's payments.
func (t *traffic) histories() [][]payment {
	histories := make([][]payment, t.cards())
	for _, p := range t.payments {
		histories[p.card] = append(histories[p.card], p)
	}
	return histories
}

// events reuses one slice for the fields.
func (t *traffic) events(yield func(workloads.Event) bool) {
	fields := make([]event.Value, 4)
	for _, p := range t.payments {
		fields[0] = event.String(cardName(p.card))
		fields[1] = event.String(kindNames[p.kind])
		fields[2] = event.Long(int64(p.merchant))
		fields[3] = event.Double(float64(p.amount))
		if !yield(workloads.Event{Time: p.time, Site: site.Default, Type: "Payment", Fields: fields}) {
			return
		}
	}
}

// scale stretches a workload. The number of cards and every period grow together, so each card sees the same traffic.
type scale float64

func (s scale) cards() int               { return int(100_000 * s) }
func (s scale) millis(seconds int) int64 { return int64(float64(seconds*1000) * float64(s)) }

// shopping returns payments by cards chosen evenly. Probes, changes and cash-outs are a tenth each.
func shopping(events int, s scale) *traffic {
	random := rand.New(rand.NewPCG(1, 0))
	payments := make([]payment, events)
	for i := range payments {
		p := payment{card: random.Int32N(int32(s.cards())), merchant: random.Int32N(merchants), amount: random.Int32N(amounts)}
		p.time = int64(i / eventsPerMilli)
		if kind := random.Int32N(10); kind <= cashout {
			p.kind = kind
		}
		payments[i] = p
	}
	return newTraffic(payments, s)
}

// settling returns payments of which every other one is an authorisation. 95% of those are captured 5 s later.
func settling(events int, s scale) *traffic {
	random := rand.New(rand.NewPCG(2, 0))
	payments := shopping(events, s).payments
	delay := int(s.millis(5))*eventsPerMilli + 1
	for i := range payments {
		switch p := &payments[i]; {
		case i%2 == 0:
			p.kind = auth
		case i >= delay && random.IntN(100) < 95:
			p.kind, p.card = capture, payments[i-delay].card
		default:
			p.kind = buy
		}
	}
	return newTraffic(payments, s)
}
