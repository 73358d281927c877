package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"insitu/schemas/wire"
	"insitu/topics/client/index"
)

// read decodes the answer to a call that must succeed.
func (r *rig) read(path, body string, answer any) {
	r.Helper()
	text, succeeded := strings.CutPrefix(r.call(path, body), "200 ")
	if !succeeded {
		r.Fatalf("%s gives %s", path, text)
	}
	check(r.T, json.Unmarshal([]byte(text), answer))
}

func TestOnlyOneTokenChangesAnything(t *testing.T) {
	tokens := Tokens{Change: "abc", Read: "the one that reads"}
	r := newRig(t, Options{Tokens: func() (Tokens, error) { return tokens, nil }})
	expect := func(token, path, body, want string) {
		t.Helper()
		got := r.call(path, body, func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) })
		if !strings.Contains(got, want) {
			t.Errorf("with %q, %s gives %s, want %s", token, path, got, want)
		}
	}
	expect(tokens.Read, "status", "", `"may_change":false`)
	expect(tokens.Read, "apply", withRules("r.epl", saleRules, `"dry_run":true`), `200 {"changed":true`)
	expect(tokens.Read, "apply", withRules("r.epl", saleRules), `403 {"error":"this token only reads`)
	expect(tokens.Read, "sites/north/resend", `{"letters":[{"offset":0}]}`, `403 {"error":"this token only reads`)
	expect(tokens.Read, "versions", "", "200 []")
	expect(tokens.Change, "status", "", `"may_change":true`)
	expect(tokens.Change, "apply", withRules("r.epl", saleRules), `200 {"changed":true`)
	expect(tokens.Read, "versions", "", `"reason":"REST with token ba7816: the first rules"`) // as SHA-256's own example begins

	tokens.Change = ""
	expect("", "status", "", "401")
	expect("", "apply", largeFrom(1), "401")
	expect(tokens.Read, "apply", largeFrom(1), "403")
}

func TestAQueryHasWhatCameAfterTheLastSnapshot(t *testing.T) {
	for _, hint := range []string{"", "@strategy('home')", "@strategy('replicate')"} {
		t.Run(hint, func(t *testing.T) {
			r := newRig(t, Options{})
			r.deployment.Config.SnapshotInterval = time.Hour
			r.expect("apply", withRules("r.epl", `create schema Sale (shop string, amount long);
				create table Totals (shop string primary key, total sum(long));
				`+hint+` into table Totals select sum(amount) as total from Sale group by shop;
				@name('Known') select (select count(*) from Totals as t where t.shop = s.shop) as n from Sale(amount < 0) as s;`), "200")
			r.start()
			// With so much state, a commit no longer has a snapshot.
			var sales []string
			for shop := range 3000 {
				sales = append(sales, sale(100, fmt.Sprint("a shop with the number ", shop), 1))
			}
			r.produce("north", sales...)
			r.reach(1000)
			r.await("status", "", `"mark":1000,"detections"`)
			for round := 2; round <= 3; round++ {
				r.produce("north", sale(1000*round-2, "new", 1))
				r.produce("south", sale(1000*round-1, "new", 20))
				r.reach(1000 * round)
				r.await("status", "", fmt.Sprintf(`"mark":%d,"detections"`, 1000*round))
				r.expect("query", selecting("select total from Totals where shop = 'new'"),
					fmt.Sprintf(`"mark":%d,"columns":["total"],"rows":[{"total":%d}],"total":1}`, 1000*round, 21*(round-1)))
			}
			r.produce("south", sale(1500, "new", 300)) // which is late
			for now := 4000; !holds(r.call("query", selecting("select total from Totals where shop = 'new'")), []string{`{"total":342}`}); now += 1000 {
				if now > 300_000 {
					t.Fatal("the late sale never counts")
				}
				r.reach(now)
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
}

func TestTheControllerIndexesAndASearchFinds(t *testing.T) {
	r := newRig(t, Options{})
	r.expect("detections/search", "", "404")
	r.expect("apply", withRules("r.epl", saleRules), "200")
	r.expect("detections/search", "", `200 {"records":[]}`)
	r.expect("detections/rates", "", `"rules":[]`)
	r.start()
	sales := []string{sale(0, "ann", 100), sale(1, "joanna", 100)}
	for i := range index.StretchOffsets {
		sales = append(sales, sale(1000, "other", 200+i))
	}
	r.produce("north", sales...)
	r.reach(2000)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		span, err := r.deployment.Cluster("north").Span(t.Context(), r.deployment.Names.Index(), 0)
		if span.End > 0 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("nothing was indexed:", err)
		}
	}
	r.await("detections/rates", "", `{"from":0,"step":1000,"rules":[{"name":"Large","counts":[2,4096]}],"complete":true}`)
	var page found
	r.read("detections/search?where=shop%3Dann&where=%3D100&rule=Large&from=0&to=1", "", &page)
	if len(page.Records) != 1 || page.Next != "" {
		t.Fatalf("got %+v", page)
	}
	var ann struct {
		ID string `json:"@id"`
	}
	check(t, json.Unmarshal(page.Records[0].Value, &ann))
	detection, err := r.deployment.FindDetection(t.Context(), ann.ID)
	if err != nil || detection == nil || string(detection.JSON) != string(page.Records[0].Value) || wire.StampVersion(detection.Stamp) != 1 {
		t.Errorf("by its id, got %+v: %v", detection, err)
	}
	if detection, err := r.deployment.FindDetection(t.Context(), "none"); detection != nil || err != nil {
		t.Errorf("by an unknown id, got %+v: %v", detection, err)
	}
	for _, bad := range []string{"where=ann", "from=2&to=2", "from=noon", "before=7", "before=0.-1", "limit=1001", strings.Repeat("where=a%3D1&", 17)} {
		r.expect("detections/search?"+bad, "", "400")
	}
}

func TestDeadLettersArePagedFilteredAndSentOnce(t *testing.T) {
	r := newRig(t, Options{})
	r.expect("apply", withRules("r.epl", saleRules), "200")
	r.start()
	var lines []string
	for i := range 10 {
		lines = append(lines, fmt.Sprintf(`{"shop":"shop%d","@time":500}`, i))
	}
	r.produce("south", lines...)
	r.await("status", "", `"dead_letters":10`)
	var shops string
	var page records
	for path := "sites/south/dead-letters?limit=3"; ; path = fmt.Sprint("sites/south/dead-letters?limit=3&before=", page.Older) {
		page = records{}
		r.read(path, "", &page)
		for _, record := range page.Records {
			_, rest, _ := strings.Cut(string(record.Value), `:\"shop`)
			shops += rest[:1]
		}
		if page.Older == 0 {
			break
		}
	}
	if shops != "7894561230" {
		t.Errorf("the pages have the shops %s", shops)
	}
	r.read("sites/south/dead-letters?contains=SHOP4", "", &page)
	if len(page.Records) != 1 || strings.Contains(string(page.Records[0].Value), "--") {
		t.Fatalf("want one letter that advises no flag, got %s", r.call("sites/south/dead-letters?contains=SHOP4", ""))
	}
	resend := func(members string) string {
		return fmt.Sprintf(`{"letters":[{"offset":%d%s}]}`, page.Records[0].Offset, members)
	}
	mended := resend(fmt.Sprintf(`,"record":%q`, sale(500, "shop4", 100)))
	r.expect("sites/south/resend", resend(""), `"sent":false,"reason":"its record must be mended first`)
	r.expect("sites/south/resend", mended, `"sent":true`)
	r.expect("sites/south/resend", mended, `"sent":false,"reason":"it has been sent before"`)
	r.expect("sites/south/resend", `{"letters":[{"offset":999},{"offset":-1}]}`, `999,"sent":false,"reason":"there is no such`, `-1,"sent":false`)
	r.expect("sites/south/resend", `{"letters":[]}`, "400")
	r.expect("sites/west/resend", mended, "404")
	r.expect("sites/south/dead-letters?contains=shop4", "", `"resent":true`)
	r.reach(1000)
	r.await("status", "", `"mark":1000,"detections":1`)
}

func TestUndeclaredTypesAreCountedUpToALimit(t *testing.T) {
	r := newRig(t, Options{})
	r.expect("apply", withRules("r.epl", saleRules), "200")
	r.start()
	lines := []string{`{"@type":"sale","@time":1}`, `{"@type":"sale","@time":1}`, `{"@type":"s\u0061le","@time":1,"\u0061":1}`, `{"@type":"\u001b","@time":1}`}
	for i := range 25 {
		lines = append(lines, fmt.Sprintf(`{"@type":"Kind%02d","@time":2}`, i))
	}
	r.produce("south", lines...)
	r.reach(1000)
	r.await("status", "", `"skipped":29,"undeclared":{"\u001b":1,"Kind00":1,`, `"Kind17":1,"sale":3}`)
	text := strings.Join(strings.Fields(r.controller.Report().String()), " ")
	if !holds(text, []string{`south "\x1b" 1`, `south "sale" 3 south others 7`}) {
		t.Errorf("the status is %s", text)
	}
}

func TestAnEditIsTriedOnHistory(t *testing.T) {
	r := newRig(t, Options{})
	r.expect("try", largeFrom(50), "404")
	r.expect("apply", withRules("r.epl", saleRules), "200")
	r.expect("try", largeFrom(50), "409", "no history")
	r.start()
	r.produce("north", sale(1, "early", 60), sale(70_000, "a", 60), sale(70_000, "a", 60), sale(70_001, "b", 100))
	r.produce("south", sale(70_002, "c", 500))
	r.reach(120_000)
	r.await("status", "", `"mark":120000,"detections":2`)
	edited := withRules("r.epl", strings.Replace(saleRules, ">= 100", "between 50 and 200", 1), `"minutes":1`)
	added := `{"@type":"Large","@time":70000,"shop":"a","amount":60}`
	r.expect("try", edited, `"from":60000,"to":120000,"events":4,"rules":[{"name":"Large","before":2,"after":3,"added":2,"lost":1}]`,
		`"added":[`+added+`,`+added+`],"lost":[{"@type":"Large","@time":70002,"shop":"c","amount":500}]`)
	r.expect("try", largeFrom(50, `"minutes":0`), "400")
	r.expect("try", withRules("r.epl", "select"), "422", `"problems"`)
	r.expect("rules?version=1", "", `"version":1,"base":0`)
	r.expect("rules?version=2", "", "404") // nothing was applied
}
