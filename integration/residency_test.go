//go:build integration

package integration

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"insitu/integration/internal/wiretap"
	"insitu/internal/testkit/seeded"
)

// Left to itself, the optimizer pulls the first rule by card, and runs the second where most payments are.
const residentRules = `create schema Pay (card string, shop int, amount int); create schema Reset (card string);
@name('Taken') @coordinator('eu') select p.card as card from pattern [every p=Pay -> Reset(card = p.card) where timer:within(2 sec)];
@name('Spread') select card, count(distinct shop) as shops from Pay#length(20) group by card having count(*) > %d;
@name('Busy') @strategy('home') select shop, count(*) as n from Pay#time(1 sec) group by shop having count(*) > 2;`

const residentNetwork = `siteName;eu;links;us;80;asia;120;events;Pay;1;Reset;0.01;
siteName;us;events;Pay;5000;Reset;0.01;
siteName;asia;events;Pay;1000;Reset;0.01;`

func TestMarkedCardsStayAtTheirSite(t *testing.T) {
	for name, policy := range map[string]string{"open": "", "closed": "residency: [{fields: [Pay.card, Reset.card], stay: [eu]}]"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tap := wiretap.New(netip.MustParseAddrPort(shared))
			t.Cleanup(tap.Close)
			playResidents(t, "resident-"+name, policy, tap)
			marked, size := map[string]int{}, 0
			check(t, wiretap.Contents(tap.Frames(), func(route wiretap.Route, topic string, data []byte) {
				size += len(data)
				if bytes.Contains(data, []byte("secret")) {
					marked[fmt.Sprintf("%s at %s, read from %s", topic, route.To, route.From)]++
				}
			}))
			t.Logf("of %d bytes, these had a marked card: %v", size, marked)
			if (len(marked) == 0) != (policy != "") {
				t.Fail()
			}
		})
	}
}

// playResidents has a crash, a cutover, and late events for both versions. Some cards are seen only in eu, and are marked.
func playResidents(t *testing.T, name, policy string, tap *wiretap.Tap) {
	t.Helper()
	network := writeFile(t, t.TempDir(), "network.csv", residentNetwork)
	settings := fmt.Sprintf("clock: event\nsession_timeout: 2s\nadapt: manual\nmark_interval: 200ms\nnetwork: %s\n%s", network, policy)
	r := newRigOf(t, name, settings, []string{"eu", "us", "asia"}, func(viewer, site string) []string {
		if viewer == "" || viewer == site {
			return []string{shared}
		}
		address, err := tap.Listen(wiretap.Route{From: viewer, To: site})
		check(t, err)
		return []string{address}
	})
	random := rand.New(rand.NewPCG(1, 2))
	written := map[string]string{}
	write := func(from, until, step, clock int) {
		for i, site := range r.sites {
			var text strings.Builder
			for time := from + i; time < until; time += step {
				card := fmt.Sprint([]string{"card", "secret"}[random.IntN(2)*strings.Count(site, "eu")], random.IntN(4))
				kind := []string{"Pay", "Pay", "Pay", "Reset"}[random.IntN(4)]
				fmt.Fprintf(&text, `{"@type":%q,"@time":%d,"card":%q,"shop":%d}`+"\n", kind, time, card, random.IntN(5))
			}
			fmt.Fprintf(&text, `{"@time":%d}`+"\n", clock)
			written[site] += text.String()
			r.insitu("produce", "--site", site, writeFile(t, r.dir, "lines.jsonl", text.String())).finish(t, 0)
		}
	}
	r.startAll(fmt.Sprintf(residentRules, 2))
	write(10_000, 20_000, 200, 20_000)
	r.takeProcess("eu").kill()
	r.startSite("eu")
	r.detections(20_000, true)
	r.apply(fmt.Sprintf(residentRules, 3), "--wait").finish(t, 0)
	write(20_000, 30_000, 200, 30_000)
	r.detections(30_000, true)
	write(10_050, 30_000, 2000, 60_000)

	got, err := seeded.Settled(sortedLines(r.insitu("tail", "--settled", "--until", "60000").finish(t, 0)))
	check(t, err)
	var files []string
	for site, text := range written {
		files = append(files, site+"="+writeFile(t, r.dir, site+".jsonl", text))
	}
	want, err := seeded.Settled(r.expected(files))
	check(t, err)
	compare(t, got, want)
}
