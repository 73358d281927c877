package console

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"

	"insitu/adaptation"
	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/lang"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
)

type file struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// baseName keeps only what chooses the language, and names the file in errors. Nothing is read from a disk.
func baseName(name string) string { return name[strings.LastIndexAny(name, `/\`)+1:] }

func fileOf(q plan.Query) file     { return file{baseName(q.Name), string(q.Text)} }
func (f file) source() diag.Source { return diag.Source{Name: baseName(f.Name), Text: f.Text} }

func sourcesOf(files []file) (sources []diag.Source) {
	for _, f := range files {
		sources = append(sources, f.source())
	}
	return sources
}

// chosen returns the version that a request names, or else the live one.
func (s *server) chosen(r *http.Request) (*plan.Plan, error) {
	number, err := parameter(r, "version", 0, 1, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	if number == 0 {
		return s.live()
	}
	v := s.controller.Report().Ledger.Version(int(number))
	if v == nil {
		return nil, refusef(http.StatusNotFound, "there is no version %d", number)
	}
	return v.Plan, nil
}

func (s *server) rules(r *http.Request) (any, error) {
	p, err := s.chosen(r)
	if err != nil {
		return nil, err
	}
	rules := struct {
		Version int               `json:"version"`
		Base    int               `json:"base"`
		Queries []file            `json:"queries"`
		Network *file             `json:"network"`
		Shards  int               `json:"shards"`
		Stores  []string          `json:"stores"`
		Labels  map[string]string `json:"labels"`
	}{Version: p.Version, Base: p.Base, Queries: []file{}, Shards: p.Shards, Stores: []string{}}
	for _, q := range p.Queries {
		rules.Queries = append(rules.Queries, fileOf(q))
	}
	if p.Network.Name != "" {
		rules.Network = new(fileOf(p.Network))
	}
	program := s.programOf(p)
	for _, store := range program.Stores {
		rules.Stores = append(rules.Stores, store.Name)
	}
	rules.Labels = labelsOf(program)
	return rules, nil
}

// compile refuses rules that name a file or an address, which only a Proton network's adapters can do.
// A file that the live version has already was not given here, and so may stay as it is.
func (s *server) compile(files []file) (*ir.Program, error) {
	if len(files) == 0 {
		return nil, errors.New("no query: give queries, each with a name and a text")
	}
	program, err := lang.Compile(sourcesOf(files), lang.Options{Timezone: s.deployment.Config.Timezone, Plugins: s.Plugins})
	if err != nil {
		return nil, err
	}
	var applied []diag.Source
	if live, err := s.live(); err == nil {
		applied = live.Sources()
	}
	var problems diag.List
	for _, adapter := range slices.Concat(program.Producers, program.Consumers) {
		known := slices.ContainsFunc(applied, func(source diag.Source) bool { return source.Text == adapter.Pos.Source.Text })
		if len(adapter.Properties) > 0 && !known {
			problems = append(problems, diag.Errorf(adapter.Pos,
				"rules given over REST cannot name files or addresses: leave out the properties of %s, which a deployment does not use", adapter.Name))
		}
	}
	if problems != nil {
		return nil, problems[:min(len(problems), diag.MaxErrors)]
	}
	return program, nil
}

func (s *server) check(r *http.Request) (any, error) {
	var request struct {
		Queries []file `json:"queries"`
	}
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	program, err := s.compile(request.Queries)
	if err != nil {
		return nil, err
	}
	return struct {
		Statements int       `json:"statements"`
		Warnings   []problem `json:"warnings"`
	}{len(program.Statements), problemsOf(program.Warnings)}, nil
}

type applyRequest struct {
	Queries []file `json:"queries"`
	Network *file  `json:"network"`
	Shards  int    `json:"shards"`
	Base    *int   `json:"base"`
	Warm    bool   `json:"warm"`
	Prune   bool   `json:"prune"`
	DryRun  bool   `json:"dry_run"`
}

type applyResponse struct {
	Changed bool `json:"changed"`
	Removes bool `json:"removes"`
	describedPlan
}

func (s *server) apply(r *http.Request) (any, error) {
	request := applyRequest{Warm: true}
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	if err := checkMayChange(r); err != nil && !request.DryRun {
		return nil, err
	}
	versions, err := s.controller.Versions(r.Context())
	if err != nil {
		return nil, refusal{http.StatusServiceUnavailable, err}
	}
	rules, err := s.requested(&request, versions)
	if err != nil {
		return nil, err
	}
	rules.Origin = callerOf(r).name
	apply := s.controller.Apply
	if request.DryRun {
		apply = s.controller.Draft
	}
	switch outcome, err := apply(r.Context(), rules); {
	case errors.Is(err, adaptation.ErrUnknown):
		return nil, refusal{http.StatusServiceUnavailable, err}
	case errors.Is(err, adaptation.ErrPrune), errors.Is(err, adaptation.ErrStale):
		return nil, refusal{http.StatusConflict, err}
	case err != nil:
		return nil, err
	default:
		if outcome.Fresh && !request.DryRun {
			s.deployment.Log.Info("a version was proposed over REST", "version", outcome.Version, "client", r.RemoteAddr)
		}
		return applyResponse{outcome.Fresh, outcome.Removals() != nil, s.describe(outcome.Plan)}, nil
	}
}

// requested takes what a request leaves out from the live version or, before there is one, from the configuration.
func (s *server) requested(request *applyRequest, versions *ledger.Ledger) (rules adaptation.Rules, err error) {
	rules.Base = cmp.Or(request.Base, new(0))
	if versions.Live() != nil {
		base := cmp.Or(request.Base, new(versions.Live().Version))
		v := adaptation.Standing(versions, *base)
		rules = adaptation.Rules{Queries: v.Sources(), Network: v.Network.Source(), Shards: v.Shards, Strategy: string(v.Strategy), Base: base}
	} else if s.Network != nil && request.Network == nil {
		if rules.Network, err = s.Network(); err != nil {
			return rules, refusal{http.StatusInternalServerError, err}
		}
	}
	if request.Queries != nil || rules.Queries == nil {
		if _, err := s.compile(request.Queries); err != nil {
			return rules, err
		}
		rules.Queries = sourcesOf(request.Queries)
	}
	if request.Network != nil {
		rules.Network = request.Network.source()
	}
	rules.Shards = cmp.Or(request.Shards, rules.Shards)
	rules.Warm = request.Warm
	rules.Prune = request.Prune
	return rules, nil
}
