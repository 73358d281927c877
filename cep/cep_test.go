package cep_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"insitu/cep"
)

const tick = "create schema Tick (n int);\n"

// listening returns an engine, and the text of the rows that have entered its statement Out.
func listening(t testing.TB, rules string, options ...cep.Option) (*cep.Engine, *[]string) {
	t.Helper()
	engine, err := cep.Compile(rules, options...)
	must(t, err)
	var seen []string
	must(t, engine.Listen("Out", func(entered, _ []cep.Row) {
		for _, row := range entered {
			seen = append(seen, row.String())
		}
	}))
	return engine, &seen
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func wantRows(t *testing.T, got *[]string, want ...string) {
	t.Helper()
	if !slices.Equal(*got, want) {
		t.Errorf("got %q, want %q", *got, want)
	}
}

const orders = `
	create schema Line (sku string, qty int);
	create schema Purchase (order_id long, placed long, ttl long, note string, lines Line[], attrs java.util.Map, rush boolean);
	@name('Out') select * from Purchase;`

type (
	Keys struct{ OrderID uint64 }
	line struct {
		Article string `cep:"sku" json:"article"`
		Count   int8   `json:"qty,omitempty"`
	}
	order struct {
		*Keys
		Placed time.Time
		TTL    time.Duration
		Note   *string
		Lines  []line
		Attrs  map[string]any
		Rush   bool `cep:"-"`
	}
)

func TestAStructSurvivesSendAndScan(t *testing.T) {
	engine, seen := listening(t, orders)
	var scanned []order
	must(t, engine.Listen("Out", func(entered, _ []cep.Row) {
		scanned = append(scanned, order{})
		must(t, entered[0].Scan(&scanned[len(scanned)-1]))
	}))
	full := order{&Keys{7}, time.UnixMilli(5).UTC(), time.Second, new("ok"), []line{{"a", 2}}, map[string]any{"x": []any{int64(1), 2.5}}, false}
	must(t, engine.Send(nine, "Purchase", &full))
	must(t, engine.Send(nine, "Purchase", order{Rush: true}))
	wantRows(t, seen,
		"{order_id=7, placed=5, ttl=1000, note=ok, lines=[{sku=a, qty=2}], attrs={x=[1, 2.5]}, rush=null}",
		"{order_id=null, placed=null, ttl=0, note=null, lines=null, attrs=null, rush=null}")
	if want := []order{full, {Keys: &Keys{}}}; !reflect.DeepEqual(scanned, want) {
		t.Errorf("scanned %+v, want %+v", scanned, want)
	}
}

func TestARefusedEventChangesNothing(t *testing.T) {
	engine, seen := listening(t, orders)
	must(t, engine.Advance(nine))
	cyclic := map[string]any{}
	cyclic["attrs"] = cyclic
	type fields = map[string]any
	for want, event := range map[string]any{
		"field lines: element 0: field qty: 2147483648 does not fit int": fields{"lines": []fields{{"qty": math.MaxInt32 + 1}}},
		"field order_id: 1.5 does not fit long":                          fields{"order_id": 1.5},
		"18446744073709551615 does not fit long":                         fields{"order_id": uint64(math.MaxUint64)},
		"field note: cannot use a Go int as string":                      fields{"note": 1},
		`field attrs: key "c": cannot use a Go chan int`:                 fields{"attrs": fields{"c": make(chan int)}},
		"got 1 values for the 7 fields":                                  []any{1},
		"exports none of the fields":                                     struct{ note string }{},
		"an event is a struct, a map":                                    "text",
		"cyclic":                                                         cyclic,
	} {
		wantError(t, engine.Send(nine.Add(time.Hour), "Purchase", event), want)
	}
	wantError(t, engine.Send(nine, "Purchse", nil), `did you mean "Purchase"?`)
	wantError(t, engine.Send(nine.Add(-time.Millisecond), "Purchase", nil), "time cannot go back")
	wantError(t, engine.Send(time.Time{}, "Purchase", nil), "is zero")
	if wantRows(t, seen); !engine.Now().Equal(nine) {
		t.Errorf("the clock moved to %v", engine.Now())
	}
}

func TestMisuseIsExplained(t *testing.T) {
	_, err := cep.Compile(tick + "select m from Tick;")
	wantError(t, err, "rules.epl:2:8")
	_, err = cep.CompileFiles([]string{"absent.epl"})
	wantError(t, err, "absent.epl")

	engine, _ := listening(t, tick+"create table T (k int primary key); @name('Out') select n from Tick#keepall;")
	wantError(t, engine.Listen("Outt", nil), `did you mean "Out"?`)
	_, err = engine.Query("select * from T")
	wantError(t, err, "the clock has not started")

	must(t, engine.Send(nine, "Tick", []int{300}))
	_, err = engine.Query("select * from Nowhere")
	wantError(t, err, "Nowhere")
	rows, err := engine.Rows("Out")
	must(t, err)
	var small struct{ N int8 }
	wantError(t, rows[0].Scan(small), "give a pointer")
	wantError(t, rows[0].Scan(&small), "field n: the long 300 does not fit a Go int8")
}

func TestAListenerCanSendAtATimersTime(t *testing.T) {
	engine, seen := listening(t, tick+`
		create schema Echo (n int);
		@name('Late') select t.n as n from pattern [every t=Tick -> timer:interval(t.n sec)];
		@name('Out') select n, current_timestamp.getSecondOfMinute() as s from Echo;`)
	must(t, engine.Listen("Late", func(entered, _ []cep.Row) {
		must(t, engine.Send(entered[0].Time(), "Echo", []any{entered[0].Get("n")}))
		wantError(t, engine.Advance(engine.Now().Add(time.Second)), "a listener cannot move the clock")
		wantError(t, engine.Restore(nil), "cannot restore")
		_, err := engine.Snapshot()
		wantError(t, err, "a listener cannot take a snapshot")
	}))
	must(t, engine.Send(nine, "Tick", []int{5}))
	must(t, engine.Send(nine, "Tick", []int{2}))
	if due, ok := engine.NextTimer(); !ok || !due.Equal(nine.Add(2*time.Second)) {
		t.Errorf("the next timer is %v, %v", due, ok)
	}
	must(t, engine.Advance(nine.Add(time.Minute)))
	wantRows(t, seen, "{n=2, s=2}", "{n=5, s=5}")
}

func TestAListenersPanicLeavesTheEngineWhole(t *testing.T) {
	engine, seen := listening(t, tick+"@name('Out') select sum(n) as total from Tick;")
	must(t, engine.Listen("Out", func(entered, _ []cep.Row) {
		if entered[0].Get("total") == int64(1) {
			panic("in a listener")
		}
	}))
	func() {
		defer func() { _ = recover() }()
		t.Error("Send returned", engine.Send(nine, "Tick", []int{1}))
	}()
	must(t, engine.Send(nine.Add(time.Second), "Tick", []int{2}))
	wantRows(t, seen, "{total=1}", "{total=3}")
}

func TestFaultsGiveNullAndAreReported(t *testing.T) {
	errOdd := errors.New("odd")
	var engine *cep.Engine
	engine, seen := listening(t, tick+"@name('Out') select risky(n) as r from Tick;", cep.Function("risky", func(n int) (int, error) {
		switch n {
		case 1:
			return 0, errOdd
		case 2:
			panic("too risky")
		case 3:
			return 0, engine.Send(nine, "Tick", nil)
		}
		return n, nil
	}))
	var faults []cep.Fault
	engine.OnFault(func(fault cep.Fault) { faults = append(faults, fault) })
	for n := range 4 {
		must(t, engine.Send(nine, "Tick", []int{n + 1}))
	}
	wantRows(t, seen, "{r=null}", "{r=null}", "{r=null}", "{r=4}")
	if len(faults) != 3 || faults[0].Statement != "Out" || !faults[0].Time.Equal(nine) || !errors.Is(faults[0].Err, errOdd) {
		t.Fatalf("got the faults %v", faults)
	}
	wantError(t, faults[1].Err, "too risky")
	wantError(t, faults[2].Err, "an extension cannot call its engine")
}

func TestFunctionsSeeNullOnlyIfTheyCan(t *testing.T) {
	engine, seen := listening(t, tick+`@name('Out')
		select twice(n) as a, Known(n) as b, total(1, n, 0.5) as c, total() as d, whole(t) as e, pair(n).sumOf() as f from Tick as t;`,
		cep.Function("twice", func(n int) int { return 2 * n }),
		cep.Function("known", func(n *int) bool { return n != nil }),
		cep.Function("total", func(parts ...float64) (sum float64) {
			for _, part := range parts {
				sum += part
			}
			return sum
		}),
		cep.Function("whole", func(t struct{ N int }) int { return t.N }),
		cep.Function("pair", func(n int32) []int32 { return []int32{n, 1} }))
	must(t, engine.Send(nine, "Tick", []int{3}))
	must(t, engine.Send(nine, "Tick", nil))
	wantRows(t, seen, "{a=6, b=true, c=4.5, d=0.0, e=3, f=4}", "{a=null, b=false, c=null, d=0.0, e=0, f=null}")
}

func TestAnAggregateSeesTheWindowWithoutNulls(t *testing.T) {
	engine, seen := listening(t, tick+"@name('Out') select listed(n) as ns from Tick#length(2);",
		cep.Aggregate("listed", func(values []int) string { return fmt.Sprint(values) }))
	for _, n := range []any{1, 2, 3, nil, nil} {
		must(t, engine.Send(nine, "Tick", []any{n}))
	}
	wantRows(t, seen, "{ns=[1]}", "{ns=[1 2]}", "{ns=[2 3]}", "{ns=[3]}", "{ns=null}")
}

func TestBadExtensionsAreRefused(t *testing.T) {
	good := func() int { return 0 }
	for want, extension := range map[string]cep.Extension{
		"but got string":                 cep.Function("f", "text"),
		"but got func()":                 cep.Function("f", func() {}),
		"parameter 1: rules have no":     cep.Function("f", func(chan int) int { return 0 }),
		"letters, digits and _":          cep.Function("my-f", good),
		"registered twice":               cep.Function("TAKEN", good),
		"built in":                       cep.Function("geo_distance", good),
		"want a func(values []T) result": cep.Aggregate("f", func(int) int { return 0 }),
		"namespace:name":                 cep.Guard("g", good),
		"want a func(cep.GuardState":     cep.Guard("my:g", func(int) (bool, bool) { return true, true }),
		"want a func(now time.Time":      cep.Observer("my:o", func(now time.Time) time.Time { return now }),
		"is empty":                       {},
	} {
		_, err := cep.Compile(tick, cep.Function("taken", good), extension)
		wantError(t, err, want)
	}
}

func TestRestore(t *testing.T) {
	const rules = tick + "@name('Out') select window(n) as ns from Tick#time(1 min);"
	first, _ := listening(t, rules)
	must(t, first.Send(nine, "Tick", []int{1}))
	must(t, first.Send(nine, "Tick", []int{2}))
	snapshot, err := first.Snapshot()
	must(t, err)

	engine, seen := listening(t, "// Comments do not matter.\n"+rules)
	must(t, engine.Restore(snapshot))
	for i := range snapshot {
		damaged := slices.Clone(snapshot)
		damaged[i] ^= 1
		if engine.Restore(damaged) == nil || engine.Restore(snapshot[:i]) == nil {
			t.Fatalf("damage at byte %d went unnoticed", i)
		}
	}
	wantError(t, engine.Restore([]byte("insitu/cep\x02")), "has format 2")
	// The same millisecond again: the two engines must stay alike, byte for byte.
	must(t, engine.Send(nine, "Tick", []int{3}))
	must(t, first.Send(nine, "Tick", []int{3}))
	wantRows(t, seen, "{ns=[1, 2, 3]}")
	restored, errRestored := engine.Snapshot()
	original, errOriginal := first.Snapshot()
	if must(t, errors.Join(errRestored, errOriginal)); !slices.Equal(restored, original) {
		t.Error("the restored engine has another state")
	}

	longer, _ := listening(t, strings.Replace(rules, "1 min", "2 min", 1))
	wantError(t, longer.Restore(snapshot), "other rules")
	elsewhere, _ := listening(t, rules, cep.Timezone("Asia/Tokyo"))
	wantError(t, elsewhere.Restore(snapshot), "another time zone")
}

func TestTheStateLimitStopsTheEngineUntilARestore(t *testing.T) {
	engine, _ := listening(t, tick+"@name('Out') select count(*) as kept from Tick#keepall;", cep.StateLimit(10))
	must(t, engine.Advance(nine))
	empty, err := engine.Snapshot()
	must(t, err)
	for n := 0; n < 100 && err == nil; n++ {
		err = engine.Send(nine, "Tick", []int{n})
	}
	wantError(t, err, "Out")
	wantError(t, engine.Advance(nine), "the engine has stopped")
	must(t, engine.Restore(empty))
	must(t, engine.Send(nine, "Tick", []int{1}))
}

func TestAQueryCanReachTheStateLimit(t *testing.T) {
	engine, err := cep.Compile("create window W#keepall (n int);", cep.StateLimit(10))
	must(t, errors.Join(err, engine.Advance(nine)))
	for n := 0; n < 100 && err == nil; n++ {
		_, err = engine.Query("insert into W select 1 as n")
	}
	wantError(t, err, "the engine has stopped")
}

func BenchmarkSendStruct(b *testing.B) {
	engine, _ := listening(b, tick+"@name('Out') select n from Tick(n < 0);")
	for b.Loop() {
		if err := engine.Send(nine, "Tick", struct{ N int }{1}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestQueriesReachListenersAndSnapshots(t *testing.T) {
	const rules = tick + `
		create table T (k int primary key);
		create window W#keepall as Tick;
		@name('Out') select sum(n) as total from W;`
	first, seen := listening(t, rules)
	must(t, first.Advance(nine))
	for _, query := range []string{"insert into W select 5 as n", "insert into T select 1 as k"} {
		_, err := first.Query(query)
		must(t, err)
	}
	_, err := first.Query("insert into T select 1 as k")
	wantError(t, err, "key")
	must(t, first.Send(nine, "Tick", []int{1}))
	wantRows(t, seen, "{total=5}")
	snapshot, err := first.Snapshot()
	must(t, err)

	second, seen := listening(t, rules)
	must(t, second.Restore(snapshot))
	rows, err := second.Query("select k, n from T, W")
	if must(t, err); fmt.Sprint(rows) != "[{k=1, n=5}]" {
		t.Errorf("got %v", rows)
	}
	_, err = second.Query("delete from W")
	must(t, err)
	wantRows(t, seen, "{total=null}")
}
