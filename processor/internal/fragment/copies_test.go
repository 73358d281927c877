package fragment

import (
	"slices"
	"testing"

	"insitu/schemas/plan"
)

const blockList = `create window Blocked#time(1 sec) (k string); insert into Blocked select k from B;`

func TestACopySeesEachWriteAtItsPlaceInTime(t *testing.T) {
	w, rows := play(t, blockList+`@name('R') select k, v from A as a where exists (select * from Blocked as b where b.k = a.k);`,
		"x 10 A p 1", "y 10 B p 0", "y 10 A p 2", // x comes before y within a millisecond
		"x 20 B q 0", "y 20 A q 3", "x 1009 A p 4", "x 1010 A p 5")
	if want := []string{"10 k:p,v:2", "20 k:q,v:3", "1009 k:p,v:4"}; !w.uses(plan.Replicate) || !slices.Equal(rows, want) {
		t.Errorf("got %q, want %q\n%s", rows, want, w)
	}
	if crossed := w.crossings(); crossed != 2 {
		t.Errorf("%d events crossed, and there were two writes", crossed)
	}
}

func TestARowThatEveryCopyMakesComesOnce(t *testing.T) {
	w, rows := play(t, blockList+`@name('Size') select count(*) as n from Blocked;
		@name('R') select k, v from B as a where not exists (select * from Blocked as b where b.k = 'none');`,
		"y 10 B p 1", "x 20 B q 2")
	want := []string{"10 k:p,v:1", "10 n:1", "20 k:q,v:2", "20 n:2", "1010 n:1", "1020 n:0"}
	if slices.Sort(rows); !w.uses(plan.Replicate) || !slices.Equal(rows, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q\n%s", rows, want, w)
	}
}
