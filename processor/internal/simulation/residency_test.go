package simulation

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/residency"
	"insitu/internal/base/site/part"
	"insitu/internal/format/pseudonym"
	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// A border plants marked keys at some sites, and looks for them in all that any other site reads from those.
type border struct {
	inside     []string
	stays      residency.Policy
	isIgnored  bool // by the planner
	pseudonyms pseudonym.Replacer
	originals  *strings.Replacer // of the pseudonyms
	fetched    []crossing
	found      map[string]int // the versions in which a mark has left, by what carried it
}

type crossing struct {
	from, to string
	at       kafka.Position
	*partition
}

const mark = "secret"

var keys = regexp.MustCompile(`"k":"k(\d)"`)

// cleanRules read no key. So their state may go anywhere, unless it lies beside that of a rule which does.
const cleanRules = `@name('Clean') select g, count(*) as n from B group by g;
@name('CleanPair') select a.v as v from pattern [every a=C -> A(g = a.g, v > 7) where timer:within(300 msec)];
@name('Counted') select g, count(distinct k) as n from B#time(1 sec) group by g having count(*) > 2;`

// guard gives some seeds a residency policy. It takes nothing from their own source of chance.
func (s *scenario) guard(seed uint64) {
	switch {
	case seed%5 == 0:
		s.confine(rand.New(rand.NewPCG(seed, 1)))
	case seed%10 == 7:
		s.pseudonymise()
	}
}

func (s *scenario) rewrite(site string, rewrite func(string) string) {
	for _, lines := range [][]string{s.load.Lines[site], s.arrivals[site]} {
		for i, line := range lines {
			lines[i] = rewrite(line)
		}
	}
}

// confine has the odd keys of some sites stay there. Where the rules may change, the control site may be outside.
func (s *scenario) confine(random *rand.Rand) {
	if s.lost && s.control.name == s.last {
		return
	}
	sites := s.load.Sites
	s.inside = slices.Clone(sites[:1+random.IntN(len(sites)-1)])
	if !s.keepsRules() && random.IntN(3) == 0 {
		s.inside = slices.Clone(sites[len(s.inside):])
	}
	for _, field := range []residency.Field{"A.k", "B.k", "C.k"} {
		s.stays.Stays = append(s.stays.Stays, residency.Stay{Field: field, Sites: s.inside})
	}
	for _, site := range s.inside {
		s.rewrite(site, func(line string) string {
			if strings.Contains(line, "@load") {
				return line
			}
			return regexp.MustCompile(`"k":"k([1357])"`).ReplaceAllString(line, `"k":"`+mark+`$1"`)
		})
	}
	s.addRules(diag.Source{Name: "clean.epl", Text: cleanRules})
	s.seen["a stay"]++
}

func (s *scenario) keepsRules() bool { return s.lost || s.crowded || s.damaged }

// pseudonymise has the workload hold pseudonyms, which the producers turn back into marked keys.
func (s *scenario) pseudonymise() {
	secret := pseudonym.Key("a key")
	s.pseudonyms = pseudonym.Replacer{{Pseudonym: residency.Pseudonym{Field: "*.k", Check: secret.Check()}, Secret: secret}}
	var pairs []string
	digest := func(key string) string {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte(key))
		pairs = append(pairs, fmt.Sprintf("ps_%.16x", mac.Sum(nil)), key)
		return pairs[len(pairs)-2]
	}
	for _, site := range s.load.Sites {
		s.rewrite(site, func(line string) string {
			return keys.ReplaceAllStringFunc(line, func(member string) string { return `"k":"` + digest(mark+member[6:7]) + `"` })
		})
	}
	s.originals = strings.NewReplacer(pairs...)
	s.seen["pseudonyms"]++
}

func (b *border) asProduced(line string) []byte {
	if b.originals != nil {
		line = b.originals.Replace(line)
	}
	return []byte(line)
}

func (b *border) isClosed(from, to string) bool {
	if b.pseudonyms != nil {
		return part.Site(from) != part.Site(to)
	}
	return b.stays.StayBetween(from, to) != nil
}

// planUnderPolicy does what a person would who is refused: it leaves out the rules that are named, or else the change.
func (s *scenario) planUnderPolicy(r planning.Request) (*plan.Plan, error) {
	if !s.isIgnored {
		r.Residency = s.stays
	}
	for {
		p, err := optimizer.Plan(r)
		if err == nil {
			p.Residency.Pseudonyms = s.pseudonyms.Policy().Pseudonyms
		}
		if err == nil && r.Succession == nil {
			s.load.Queries = r.Queries
		}
		if err == nil || !strings.Contains(err.Error(), " stays in ") {
			return p, err
		}
		s.seen["a refusal"]++
		problems, hasPlace := errors.AsType[diag.List](err)
		switch {
		case r.Succession == nil && r.Strategy == string(plan.Central):
			r.Strategy = ""
		case r.Succession != nil && (s.keepsRules() || !hasPlace || problems[0].Pos.Source.Name == "clean.epl"):
			return nil, nil
		case !hasPlace:
			return nil, err
		default:
			r.Queries = slices.DeleteFunc(slices.Clone(r.Queries), func(q diag.Source) bool { return q.Name == problems[0].Pos.Source.Name })
		}
	}
}

// noteFetch takes all of a partition to have crossed, aborted records too, since a broker sends whole batches.
func (w *world) noteFetch(from, to *site, at kafka.Position, p *partition) {
	isKnown := func(c crossing) bool { return c.partition == p && c.to == to.name }
	if p != nil && w.isClosed(from.name, to.name) && !slices.ContainsFunc(w.fetched, isKnown) {
		w.fetched = append(w.fetched, crossing{from.name, to.name, at, p})
	}
}

func (w *world) inspect(what string, version int, data []byte) {
	if bytes.Contains(data, []byte(mark)) {
		w.noteMark(what, version)
	}
}

func (w *world) noteMark(what string, version int) {
	if w.found == nil {
		w.found = map[string]int{}
	}
	w.found[what] = version
	if !w.isIgnored {
		w.failf("a marked key has left its sites in %s of version %d", what, version)
	}
}

// inspectLinks decodes the blocks of lanes, and takes all other records as they are.
func (w *world) inspectLinks() {
	for _, c := range w.fetched {
		cargo, version, homes := w.cargoOf(c)
		for _, e := range c.entries {
			if e.Record == nil {
				continue
			}
			w.inspect(cargo, version, slices.Concat(e.Key, e.Value))
			for _, header := range e.Headers {
				w.inspect(cargo, version, header.Value)
			}
			if block, err := wire.DecodeBlock(e.Value); err == nil {
				w.inspectBlock(block, cargo, version, homes)
			}
		}
	}
}

func (w *world) cargoOf(c crossing) (cargo string, version int, homes []plan.Domain) {
	for _, v := range w.plans.Versions {
		for _, lane := range v.Lanes() {
			if w.names.Outbox(lane.From, lane.Addressee, v.Version) == c.at.Topic && lane.Partition == c.at.Partition {
				return string(v.Cargo(&v.Channels[lane.Channel])), v.Version, v.Domains
			}
		}
	}
	if strings.Contains(c.at.Topic, ".handover.") {
		return string(plan.HandedOver), 0, nil
	}
	return c.at.Topic, 0, nil
}

func (w *world) inspectBlock(block *wire.Block, cargo string, version int, homes []plan.Domain) {
	for _, entry := range block.Entries {
		if entry.IsCarrier() {
			a, err := entry.Amendment()
			w.check(err)
			entry = a.Entry
		}
		w.inspect(cargo, version, entry.Data)
		slot, err := wire.DecodeClaim(entry.Data)
		if cargo == string(plan.Referrals) {
			var referral wire.Referral
			referral, err = wire.DecodeReferral(entry.Data, plan.MaxHomes)
			slot = referral.Slot
		}
		isHash := homes != nil && (cargo == string(plan.Claims) || cargo == string(plan.Referrals))
		for digit := 0; isHash && err == nil && digit < 10; digit++ {
			if slot == wire.SlotOf(event.String(fmt.Sprint(mark, digit))) {
				w.noteMark(cargo, version)
			}
		}
	}
}

// verifyBorder also has each site check each plan, and find the value behind each pseudonym that it has logged.
func (s *scenario) verifyBorder() {
	s.inspectLinks()
	for _, v := range s.plans.Versions {
		if s.stays.Stays != nil && !s.isIgnored {
			s.check(s.verdictOn(v.Version))
		}
	}
	for _, site := range s.order {
		if s.pseudonyms == nil || s.damaged {
			return
		}
		noted := map[string]string{}
		for _, record := range site.all(s.names.Pseudonyms(site.name)) {
			noted[string(record.Key)] = string(record.Value)
		}
		for _, record := range site.all(s.names.Log(site.name)) {
			s.inspect("a log", 0, record.Value)
			for _, logged := range regexp.MustCompile(`ps_[0-9a-f]{32}`).FindAllString(string(record.Value), -1) {
				if noted[logged] != s.originals.Replace(logged) {
					s.failf("%s has %q behind %s", site.name, noted[logged], logged)
				}
			}
		}
	}
}

func (s *scenario) verdictOn(version int) error {
	v := s.plans.Version(version)
	var base *plan.Plan
	if v.Base > 0 {
		base = s.plans.Version(v.Base).Plan
	}
	audit, err := v.Audit(s.stays, base, nil, nil)
	if err != nil {
		return err
	}
	return audit.Check()
}

// The seeds that find no mark would be worth nothing if these found none either.
// No referral can show one, since only a site that has claimed a key is told of its home.
func TestMarkedKeysLeaveUnlessThePlannerMindsThePolicy(t *testing.T) {
	missing := []plan.Cargo{
		plan.Events, plan.Detections, plan.Reports, plan.Requests, plan.Replies, plan.Claims, plan.Dispatches, plan.HandedOver,
	}
	for seed := uint64(1); seed <= 100 && len(missing) > 0; seed++ {
		s := newScenario(t, rand.New(rand.NewPCG(seed, 0)))
		s.stormy = false
		s.isIgnored = true
		s.confine(rand.New(rand.NewPCG(seed, 1)))
		s.run()
		s.inspectLinks()
		for cargo, version := range s.found {
			missing = slices.DeleteFunc(missing, func(own plan.Cargo) bool { return string(own) == cargo })
			if version > 0 && !errors.Is(s.verdictOn(version), plan.ErrBreach) {
				t.Errorf("seed %d: a site would run version %d, in whose %s a marked key leaves", seed, version, cargo)
			}
		}
	}
	if len(missing) > 0 {
		t.Errorf("no marked key was found in %v", missing)
	}
}
