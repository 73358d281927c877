package workloads

import (
	"fmt"
	"math"
)

// Every workload spans six hours, but for fraud and those of payments.
const (
	second = int64(1000)
	minute = 60 * second
	span   = 360 * minute
)

// ferari is the example network of FERARI, weighted by its rates.
var ferari = []site{{"cent1", "links;site4;14;site1;10;", 10}, {"site1", "links;site2;12;site3;13;", 10}, {"site2", "", 9}, {"site3", "", 9}, {"site4", "", 15}}

func star(size int) []site {
	sites := []site{{"s0", "", 1}}
	for i := 1; i < size; i++ {
		sites = append(sites, site{fmt.Sprint("s", i), "links;s0;10;", 1})
	}
	return sites
}

var kinds = map[string]struct {
	rules string
	sites []site
	draw  func(g *generator, events int)
}{
	"takeover": {"takeover", ferari, func(g *generator, events int) { g.accounts(events, events/10, events/2000) }},
	"velocity": {"velocity", ferari, (*generator).cards},
	"variance": {"variance", ferari, (*generator).feeders},
	// Most accounts are within ten minutes of a reset.
	"storm":    {"takeover", ferari, func(g *generator, events int) { g.accounts(events*3/4, events/200, events/4) }},
	"crowd":    {"crowd", star(50), (*generator).cards},
	"payments": {"payments", ferari, (*generator).payments},
	"nomads":   {"payments", ferari, (*generator).nomads},
}

func (g *generator) amount(mu, sigma float64) float64 { return math.Exp(mu + sigma*g.NormFloat64()) }

// accounts draws logins and payments, and resets of which the first few hundred are in turn harmless and part of an attack.
func (g *generator) accounts(events, accounts, resets int) {
	agents, channels := []string{"ios/17", "android/14", "web/firefox", "web/chrome"}, []string{"sms", "email"}
	login := func(time int64, who int) {
		g.add(time, g.near(who), "Login", `"account":"acct-%07d","device":"%012x","ip":"198.51.100.%d","agent":%q`, who, g.Int64N(1<<48), g.IntN(256), agents[g.IntN(len(agents))])
	}
	payment := func(time int64, who int) {
		g.add(time, g.near(who), "Payment", `"account":"acct-%07d","payee":"payee-%06d","amount":%.2f,"currency":"EUR"`, who, g.IntN(1_000_000), g.amount(3.5, 1.2))
	}
	accounts = max(accounts, 1)
	for range events {
		[]func(int64, int){login, login, login, payment, payment}[g.IntN(5)](g.Int64N(span), g.IntN(accounts))
	}
	for i := range max(resets, 2) {
		time, who := 10*minute+g.Int64N(span-20*minute), g.IntN(accounts)
		g.add(time, g.near(who), "PasswordReset", `"account":"acct-%07d","channel":%q`, who, channels[g.IntN(len(channels))])
		if i%2 == 1 && i < 500 {
			login(time-g.Int64N(6*minute), who)
			payment(time+g.Int64N(6*minute), who)
		}
	}
}

// cards draws ten authorizations a card. One card in 5,000 also has a burst over all sites.
func (g *generator) cards(events int) {
	cards := max(events/10, 1)
	authorize := func(time int64, site, card int) {
		g.add(time, site, "Authorization", `"card":"card-%08d","merchant":"m-%05d","amount":%.2f,"terminal":%d`, card, g.IntN(50_000), g.amount(3, 1), g.IntN(1_000_000))
	}
	for range events {
		card := g.IntN(cards)
		authorize(g.Int64N(span), g.near(card), card)
	}
	for range max(cards/5000, 2) {
		begin, card := g.Int64N(span-12*minute), g.IntN(cards)
		for range 22 + g.IntN(19) {
			authorize(begin+g.Int64N(11*minute), g.anywhere(), card)
		}
	}
}

// feeders draws a reading a second for each feeder. On one in eight, a site sags by 20 volts for three minutes.
func (g *generator) feeders(events int) {
	type sag struct {
		begin int64
		site  int
	}
	sags := make([]sag, max(events/int(span/second), 1))
	for i := range sags {
		sags[i] = sag{g.Int64N(span - 60*minute), g.IntN(len(g.sites))}
	}
	for range events {
		time, site, feeder := g.Int64N(span), g.anywhere(), g.IntN(len(sags))
		volts := float64(225+feeder%10) + 2*g.NormFloat64()
		if s := sags[feeder]; feeder%8 == 0 && site == s.site && time >= s.begin && time < s.begin+3*minute {
			volts -= 20
		}
		g.add(time, site, "Reading", `"feeder":"f-%03d","meter":%d,"volts":%.2f`, feeder, g.IntN(100_000), volts)
	}
}
