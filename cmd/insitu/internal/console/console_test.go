package console

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"insitu/adaptation"
	"insitu/internal/base/diag"
)

const saleRules = `create schema Sale (shop string, amount long);
@name('Large') select shop, amount from Sale(amount >= 100);`

func sale(time int, shop string, amount int) string {
	return fmt.Sprintf(`{"@type":"Sale","@time":%d,"shop":%q,"amount":%d}`, time, shop, amount)
}

func TestRoutesAndDescriptionAgree(t *testing.T) {
	document, err := loadDescription()
	check(t, err)
	var described []string
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	slices.Sort(described)
	if served := slices.Sorted(maps.Keys(new(server).routes())); !slices.Equal(served, described) {
		t.Errorf("served:\n%q\ndescribed:\n%q", served, described)
	}
}

func TestThePageIsWholeAndLoadsNothingFromOutside(t *testing.T) {
	handler := newRig(t, Options{Tokens: fixed("the page itself needs none")}).handler
	outside := regexp.MustCompile(`https?://[^"]*`)
	check(t, fs.WalkDir(page, "page", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, strings.TrimSuffix(strings.TrimPrefix(path, "page"), "index.html"), nil))
		policy := response.Header().Get("Content-Security-Policy")
		if response.Code != http.StatusOK || !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s gives %d under the policy %q", path, response.Code, policy)
		}
		for _, url := range outside.FindAllString(response.Body.String(), -1) {
			if url != "http://www.w3.org/2000/svg" { // a namespace, which is never fetched
				t.Errorf("%s names %s", path, url)
			}
		}
		return nil
	}))
}

func TestWhoMayCall(t *testing.T) {
	const token = "0123456789abcdef"
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	remote := func(r *http.Request) { r.RemoteAddr = "192.0.2.7:50000" }
	renamed := func(r *http.Request) { r.Host = "console.example" }
	bearer := header("Authorization", "Bearer "+token)
	type changes = []func(*http.Request)
	for name, c := range map[string]struct {
		options Options
		changes changes
		want    string
	}{
		"on loopback":                 {Options{}, nil, "200"},
		"from the page":               {Options{}, changes{header("Origin", "http://localhost:7470"), header("Sec-Fetch-Site", "same-origin")}, "200"},
		"from another origin":         {Options{}, changes{header("Origin", "http://elsewhere.example")}, "403"},
		"from another port":           {Options{}, changes{header("Sec-Fetch-Site", "same-site")}, "403"},
		"as a form":                   {Options{}, changes{header("Content-Type", "text/plain")}, "415"},
		"under another name":          {Options{}, changes{renamed}, "403"},
		"from another machine":        {Options{}, changes{remote}, "403"},
		"exposed without a token":     {Options{Exposed: true}, changes{header("Authorization", "Bearer ")}, "403"},
		"through a local proxy":       {Options{}, changes{header("X-Forwarded-For", "192.0.2.1")}, "403"},
		"in lower case, and spaced":   {Options{Tokens: fixed(token)}, changes{header("Authorization", "bearer  "+token)}, "200"},
		"with the token":              {Options{Exposed: true, Tokens: fixed(token)}, changes{remote, renamed, bearer}, "200"},
		"without it, though loopback": {Options{Tokens: fixed(token)}, nil, "401"},
		"with a part of it":           {Options{Tokens: fixed(token)}, changes{header("Authorization", "Bearer "+token[:15])}, "401"},
		"with it from another origin": {Options{Tokens: fixed(token)}, changes{bearer, header("Sec-Fetch-Site", "cross-site")}, "403"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := newRig(t, c.options).call("check", withRules("r.epl", saleRules), c.changes...); !strings.HasPrefix(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestBeforeThereAreRules(t *testing.T) {
	r := newRig(t, Options{Network: func() (diag.Source, error) {
		return diag.Source{Name: "/etc/net.csv", Text: "siteName;north;links;south;5\nsiteName;south"}, nil
	}})
	r.expect("status", "", "200", `"problems":["no rules have been applied"]`)
	r.expect("versions", "", "200 []")
	for _, path := range []string{"plan", "rules", "detections"} {
		r.expect(path, "", `404 {"error":"no rules have been applied"}`)
	}
	r.expect("sites/north/dead-letters", "", `200 {"records":[]`)
	r.expect("sites/west/dead-letters", "", "404", "north, south")
	r.expect("sites/north/dead-letters?limit=0", "", "400", "from 1 to 1000")
	r.expect("query", selecting("select * from T"), "404")
	r.expect("apply", "{}", "422", "no query")
	r.expect("apply", `{"query":1}`, "400", "unknown field")
	r.expect("check", withRules("r.epl", strings.Repeat(" ", maxRequestBytes)), "413")
	r.expect("check", withRules("../../r.epl", "create schema É (n int);\nselect n, m from É;"), "422", `"problems":[{"file":"r.epl","line":2,"column":11,`)

	r.expect("apply", withRules("r.epl", saleRules, `"dry_run":true`), `200 {"changed":true`)
	r.expect("versions", "", "200 []")
	r.expect("apply", withRules("r.epl", saleRules), `200 {"changed":true`)
	r.expect("rules", "", `"network":{"name":"net.csv"`, `"name":"r.epl"`)
	r.expect("plan", "", `"name":"Large","strategy":"local"`)
	r.expect("apply", withRules("r.epl", saleRules), `200 {"changed":false`)
	r.expect("apply", withRules("r.epl", "create schema Sale (shop string);@name('All') select * from Sale", `"dry_run":true`), "200", `"removes":true`)
	r.expect("apply", withRules("r.epl", "create schema Sale (shop string);@name('All') select * from Sale"), "409", "remove Large")
}

func TestRulesCannotNameFilesOrAddresses(t *testing.T) {
	network := func(adapters string) string {
		return `{"epn":{"name":"n","events":[{"name":"Ping","attributes":[{"name":"n","type":"Integer"}]}],` + adapters + `}}`
	}
	writing := network(`"consumers":[{"name":"out","type":"File","properties":[{"name":"filename","value":"out.txt"}],"events":[{"name":"Ping"}]}]`)
	fetching := network(`"producers":[{"name":"in","type":"Rest","properties":[{"name":"URL","value":"http://localhost/events"}],"events":[]}]`)
	r := newRig(t, Options{})
	for _, text := range []string{writing, fetching} {
		r.expect("apply", withRules("n.json", text), "422", "cannot name files or addresses", `"problems":[{"file":"n.json"`)
	}
	r.expect("versions", "", "200 []")
	r.expect("check", withRules("n.json", network(`"consumers":[{"name":"out","type":"File","events":[{"name":"Ping"}]}]`)), "200")

	// What an operator has applied does not stand in the way of other changes.
	_, err := r.controller.Apply(t.Context(), adaptation.Rules{Queries: []diag.Source{{Name: "n.json", Text: writing}}})
	check(t, err)
	r.expect("check", withRules("n.json", writing), "200")
	r.expect("check", withRules("n.json", strings.Replace(writing, "out.txt", "other.txt", 1)), "422")
}

func TestDetectionsAndDeadLetters(t *testing.T) {
	r := newRig(t, Options{})
	r.expect("apply", withRules("r.epl", saleRules), "200")
	r.start()
	r.produce("south", sale(1, "a", 100), sale(2, "b", 99), sale(3, "c", 300), sale(4, strings.Repeat("d", maxRecordBytes), 400), "no event")
	r.reach(1000)
	r.await("status", "", `"mark":1000,"detections":3`, `"events":{"Sale":4},"dead_letters":1`, `"problems":[]`)
	read := func(parameters string) (found records, shops string) {
		check(t, json.Unmarshal([]byte(strings.TrimPrefix(r.call("detections"+parameters, ""), "200 ")), &found))
		for _, record := range found.Records {
			shops += regexp.MustCompile(`"shop":"(.)`).FindStringSubmatch(string(record.Value) + record.Excerpt)[1]
		}
		return found, shops
	}
	all, shops := read("")
	if shops != "acd" || all.Skipped || len(all.Records[2].Excerpt) != excerptBytes {
		t.Fatalf("got the shops %q, skipped: %v", shops, all.Skipped)
	}
	if last, shops := read("?limit=2"); shops != "cd" || !last.Skipped {
		t.Errorf("the last two are %q, skipped: %v", shops, last.Skipped)
	}
	r.produce("north", sale(1001, "e", 500))
	r.reach(2000)
	r.await("detections", "", `"shop":"e"`)
	if news, shops := read(fmt.Sprint("?from=", all.Next)); shops != "e" || news.Skipped {
		t.Errorf("the new ones are %q, skipped: %v", shops, news.Skipped)
	}
	r.expect("sites/south/dead-letters", "", `"record":"no event"`)
	r.expect("sites/north/dead-letters", "", `"records":[]`)
}

func TestQueries(t *testing.T) {
	const rules = `create schema Sale (shop string, amount long);
		create table Totals (shop string primary key, total sum(long));
		create table Unused (n int);
		into table Totals select sum(amount) as total from Sale group by shop;
		create window Recent#time(1 sec) as Sale;
		insert into Recent select * from Sale;`
	r := newRig(t, Options{})
	r.expect("apply", withRules("r.epl", rules, `"shards":2`), "200")
	totals, recent := selecting("select * from Totals order by shop"), selecting("select count(*) as n from Recent")
	r.expect("query", totals, "503", "no snapshot")
	r.start()
	r.produce("north", sale(100, "a", 1), sale(1500, "b", 20))
	r.produce("south", sale(1600, "a", 300))
	r.reach(2000)
	r.await("query", totals, `"mark":2000,"columns":["shop","total"],"rows":[{"shop":"a","total":301},{"shop":"b","total":20}],"total":2`)
	r.await("query", recent, `"mark":2000`, `"rows":[{"n":2}]`) // the sale at 100 has expired
	r.expect("query", `{"query":"select shop from Totals order by total","limit":1}`, `"rows":[{"shop":"b"}],"total":2`)
	r.expect("rules", "", `"stores":["Totals","Unused","Recent"]`)

	r.expect("query", selecting("select * from Total"), "422", `"line":1,"column":15`)
	r.expect("query", selecting("delete from Totals"), "422", "only a select")
	r.expect("query", selecting("select * from Unused"), "422", "no site keeps it")

	// The next version inherits the state, and answers from then on.
	r.expect("apply", withRules("r.epl", rules+"@name('All') select * from Sale;"), "200")
	r.await("status", "", `"name":"shop","version":2`)
	r.expect("query", totals, `"version":2`, `{"shop":"a","total":301}`)
	r.produce("south", sale(2100, "b", 2))
	r.reach(3000)
	r.await("query", totals, `"mark":3000`, `{"shop":"b","total":22}`)
}

func TestAQueryReadsTheRowsOfAllHomes(t *testing.T) {
	r := newRig(t, Options{})
	r.expect("apply", withRules("r.epl", `create schema Sale (shop string, amount long);
		create table Totals (shop string primary key, total sum(long));
		@strategy('home') into table Totals select sum(amount) as total from Sale group by shop;`), "200")
	r.start()
	r.produce("north", sale(100, "a", 1))
	r.produce("south", sale(1500, "b", 20), sale(1600, "a", 300))
	r.reach(2000)
	r.await("query", selecting("select * from Totals order by shop"),
		`"task":"north/home`, `"mark":2000`, `"rows":[{"shop":"a","total":301},{"shop":"b","total":20}]`)
}

func TestAQueryAcrossTasksIsRefused(t *testing.T) {
	r := newRig(t, Options{})
	r.expect("apply", withRules("r.epl", `create schema Sale (shop string);
		create window First#keepall as Sale; insert into First select * from Sale;
		create window Second#keepall as Sale; insert into Second select * from Sale;`, `"shards":2`), "200")
	r.expect("query", selecting("select * from First as a, Second as b"), "422", "several tasks", "First in ", "Second in ")
}

func fixed(token string) func() (Tokens, error) {
	return func() (Tokens, error) { return Tokens{Change: token}, nil }
}
