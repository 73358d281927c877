package processor_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"insitu/adaptation"
	"insitu/internal/base/diag"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
)

// applyAsTheFirstRelease leaves the deployment in the first write format.
func (r *rig) applyAsTheFirstRelease(queries ...diag.Source) {
	c := adaptation.NewController(r.client, adaptation.Options{})
	defer c.Close()
	p, err := c.First(adaptation.Rules{Queries: queries})
	r.check(err)
	r.check(r.client.CreateControl(r.ctx, p.Control))
	r.check(r.client.AppendEntry(r.ctx, p.Control, ledger.Entry{Step: ledger.Propose, Version: 1, Plan: p.Encode()}))
}

func TestALossInTheFirstFormatCanBeAccepted(t *testing.T) {
	t.Parallel()
	r := newRig(t, true, "s")
	r.applyAsTheFirstRelease(counting)
	p := r.start("s")
	r.produce("s", a(1), clock(10))
	p.await("source", func(s wire.TaskStatus) bool { return strings.Contains(s.Waiting, wire.ErrUpgrade.Error()) })
	p.stop()
	// A sequencer that has stopped does not copy the plans, and so would never learn that the format has risen.
	r.check(r.client.Cluster("s").Append(r.ctx, "insitu.test.s.sequencer.state", []byte("junk")))
	r.start("s").await("sequencer", func(s wire.TaskStatus) bool { return s.State == wire.Stopped })
	r.mustResume(true)
	r.produce("s", a(30), clock(40))
	r.expectCounts(40, 1, 2)
}

func TestDropIsRefusedBesideAnEarlierRelease(t *testing.T) {
	t.Parallel()
	r := newRig(t, false, "x", "y", "z")
	r.applyAsTheFirstRelease(counting)
	r.start("x")
	lost := r.start("y")
	r.check(r.client.CreateSite(r.ctx, "z"))
	r.check(r.client.WriteStatus(r.ctx, &wire.Status{Site: "z", Time: time.Now().Add(time.Hour).UnixMilli()}, wire.FirstFormat))
	r.eventually("both sites to report", func() bool {
		report, err := adaptation.Status(r.ctx, r.client)
		return err == nil && strings.Contains(report.CannotRead(wire.NewestFormat, nil), "site z has")
	})
	lost.stop()
	c := adaptation.NewController(r.client, adaptation.Options{})
	defer c.Close()
	if _, err := c.Drop(r.ctx, []string{"y"}); !errors.Is(err, wire.ErrUpgrade) {
		t.Fatalf("beside a process of the first release, got %v", err)
	}
}

func TestDropRaisesTheFormat(t *testing.T) {
	t.Parallel()
	r := newRig(t, false, "x", "y")
	r.applyAsTheFirstRelease(counting)
	r.start("x")
	r.eventually("the site to report", func() bool {
		report, err := adaptation.Status(r.ctx, r.client)
		return err == nil && report.CannotRead(wire.NewestFormat, []string{"y"}) == ""
	})
	c := adaptation.NewController(r.client, adaptation.Options{})
	defer c.Close()
	_, err := c.Drop(r.ctx, []string{"y"})
	r.check(err)
	if got := c.Report().Format; got != 2 {
		t.Errorf("the format is %d", got)
	}
}
