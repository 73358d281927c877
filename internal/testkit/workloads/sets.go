package workloads

import (
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/internal/lang"
)

// UsualEvents returns the size at which a workload is measured.
func UsualEvents(name string) int {
	if slices.Contains(Sets, name) || name == "nomads" {
		return 300_000
	}
	return 1_000_000
}

// payments draws the events of Payments.
func (g *generator) payments(events int) {
	program, err := lang.Compile([]diag.Source{{Name: "payments.epl", Text: PaymentRules}}, lang.Options{})
	if err != nil {
		panic(err)
	}
	for _, ev := range Payments(events, g.Uint64()) {
		fields := make([]string, len(ev.Fields))
		for slot, value := range ev.Fields {
			fields[slot] = fmt.Sprintf("%q:%s", program.Schema(ev.Type).Fields[slot].Name, jsonOf(value))
		}
		at := slices.IndexFunc(g.sites, func(s site) bool { return s.name == ev.Site })
		g.add(ev.Time-paymentsBegin, at, ev.Type, "%s", strings.Join(fields, ","))
	}
}

func jsonOf(value event.Value) string {
	if value.IsString() {
		return string(eventjson.AppendString(nil, value.Str()))
	}
	return value.String()
}

// nomads draws payments, and puts each at any site.
func (g *generator) nomads(events int) {
	g.payments(events)
	for i := range g.lines {
		g.lines[i].site = g.anywhere()
	}
}
