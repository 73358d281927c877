package wire

import (
	"reflect"
	"testing"
)

func TestEpochsJoinOnlyWhereTheyFollow(t *testing.T) {
	type counts = map[string]int64
	first := Epoch{Task: "a", From: 0, To: 5, Born: counts{"A": 1}, Units: []UnitCounts{{1, counts{"A": 1}, 1, 2, 3, 3}}}
	other := Epoch{Task: "b", From: 5, To: 9}
	second := Epoch{Task: "a", From: 5, To: 9, Born: counts{"A": 2, "B": 4}, Units: []UnitCounts{{Unit: 0, Reports: 7}, {1, counts{"A": 2}, 10, 20, 30, 30}}}
	afterRestart := Epoch{Task: "a", From: 20, To: 25}
	var got []Epoch
	for _, epoch := range []Epoch{first, other, second, afterRestart} {
		got = AddEpoch(got, epoch)
	}
	joined := Epoch{Task: "a", From: 0, To: 9, Born: counts{"A": 3, "B": 4}, Units: []UnitCounts{{1, counts{"A": 3}, 11, 22, 33, 33}, {Unit: 0, Reports: 7}}}
	if want := []Epoch{joined, other, afterRestart}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if first.Born["A"] != 1 || first.Units[0].Reports != 1 {
		t.Errorf("the first epoch has been changed to %+v", first)
	}
}
