package plan

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"insitu/internal/analysis/safezone"
	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/schemas/wire"
)

// example pushes the events of both sites to two shards at west. East has a rule of its own, and gets all detections.
func example() *Plan {
	return &Plan{
		Version: 1,
		Control: "east",
		Sites:   []Site{{Name: "east"}, {Name: "west"}},
		Fragments: []Fragment{
			{Name: "source", Kind: Source, Site: "east", Shards: 1},
			{Name: "source", Kind: Source, Site: "west", Shards: 1},
			{Name: "own", Kind: Rules, Site: "east", Shards: 1},
			{Name: "shared", Kind: Rules, Site: "west", Shards: 2},
			{Name: "delivery", Kind: Delivery, Site: "east", Shards: 1},
		},
		Channels: []Channel{{From: 0, To: 2}, {From: 0, To: 3}, {From: 1, To: 3}, {From: 2, To: 4}, {From: 3, To: 4}},
	}
}

func TestAPlanWhosePartsDoNotFitIsDamaged(t *testing.T) {
	_, err := Decode(example().Encode())
	if err != nil {
		t.Fatal(err)
	}
	for name, damage := range map[string]func(*Plan){
		"it is its own base":                  func(p *Plan) { p.Base = 1 },
		"its control site is unknown":         func(p *Plan) { p.Control = "mars" },
		"a fragment's site is unknown":        func(p *Plan) { p.Fragments[0].Site = "mars" },
		"a fragment's kind is unknown":        func(p *Plan) { p.Fragments[0].Kind = "novel" },
		"a fragment has no shard":             func(p *Plan) { p.Fragments[0].Shards = 0 },
		"a fragment feeds itself":             func(p *Plan) { p.Channels[0].From = 2 },
		"a channel leads nowhere":             func(p *Plan) { p.Channels[4].To = 5 },
		"channels are out of order":           func(p *Plan) { slices.Reverse(p.Channels) },
		"a rekey is not split as its senders": func(p *Plan) { p.Fragments[3].Kind = Rekey },
		"a site has no share":                 func(p *Plan) { p.Pulls = []Pulling{{Shares: []safezone.Zone{{1}}}} },
	} {
		p := example()
		damage(p)
		_, err := Decode(p.Encode())
		if !errors.Is(err, wire.ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEachShardIsATaskWithANumberAtItsSite(t *testing.T) {
	p := example()
	tasks := p.Tasks("west")
	if len(tasks) != 3 {
		t.Fatalf("got %v", tasks)
	}
	for index, name := range []string{"source", "shared-0", "shared-1"} {
		task := tasks[index]
		if p.TaskName(task) != name || p.TaskNamed("west", name) != task || p.TaskIndex(task) != index {
			t.Errorf("task %d is %v, named %s", index, task, p.TaskName(task))
		}
	}
}

func outboxes(p *Plan) (partitions []string) {
	for _, lane := range p.Lanes() {
		partitions = append(partitions, fmt.Sprint(lane.From, ">", lane.Addressee, " ", lane.Partition))
	}
	return partitions
}

func TestEachPairOfTasksHasAPartitionOfItsOwn(t *testing.T) {
	want := []string{"east>east 0", "east>west 0", "east>west 1", "west>west 0", "west>west 1", "east>east 1", "west>east 0", "west>east 1"}
	got := outboxes(example())
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestALaneBetweenThePartsOfASiteIsNotRemote(t *testing.T) {
	if (Lane{From: part.Name("east", 1), To: "east"}).Remote() || !(Lane{From: "west", To: "east"}).Remote() {
		t.Error("a lane is remote only between sites")
	}
}

// The writers do not know of the move, and go on with the partitions that they have.
func TestAMovedDeliveryReadsTheLanesOfTheLostOne(t *testing.T) {
	p := example()
	moved := p.DeliveredAt(Site{Name: "west"})
	if !slices.Equal(outboxes(moved), outboxes(example())) {
		t.Errorf("got %q", outboxes(moved))
	}
	if moved.TaskIndex(moved.DeliveryTask()) != 3 || moved.Control != "west" {
		t.Errorf("west has the tasks %v, and the control site is %s", moved.Tasks("west"), moved.Control)
	}
	if p.Fragments[4].Site != "east" {
		t.Error("the original has changed")
	}
}

func TestALossKillsWhatHasItsTimeFromNoOtherSite(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Plan)
		want   []string
	}{
		"at the site":          {func(*Plan) {}, []string{"dead", "whole", "dead", "tainted", "dead"}},
		"fed by it alone":      {func(p *Plan) { p.Fragments[2].Site = "west" }, []string{"dead", "whole", "dead", "tainted", "dead"}},
		"the other one leaves": {func(p *Plan) { p.Sites[1].Leaves = true }, []string{"dead", "whole", "dead", "dead", "dead"}},
		"but never a delivery elsewhere": {func(p *Plan) {
			p.Sites[1].Leaves = true
			p.Fragments[4].Site = "west"
		}, []string{"dead", "whole", "dead", "dead", "tainted"}},
	} {
		p := example()
		c.change(p)
		damage := p.Damage(Lost{"east"})
		for i, want := range c.want {
			if damage.Dead[i] != (want == "dead") || damage.Tainted[i] != (want != "whole") {
				t.Errorf("%s: fragment %d should be %s in %+v", name, i, want, damage)
			}
		}
	}
}

// The version that recovers from a loss does not know its cutover, so it counts from there. Later ones have the time itself.
func TestUntilWhenRowsArePartial(t *testing.T) {
	const cutover = 1000
	recovers := []Loss{{Site: "north"}}
	for _, c := range []struct {
		losses       []Loss
		stored, want int64
	}{
		{recovers, 60, 1060},
		{recovers, event.NoMark, event.NoMark},
		{recovers, event.Forever, event.Forever},
		{nil, 1060, 1060},
	} {
		p := Plan{Statements: []Statement{{Partial: c.stored}}}
		p.Losses = c.losses
		got := p.PartialUntil(0, cutover)
		if got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestASizeHasThreeDigits(t *testing.T) {
	for bytes, want := range map[float64]string{0: "0 B", 18.64: "18.6 B", 999.4: "999 B", 999.6: "1 kB", 1_234_567: "1.23 MB", 2e15: "2000 TB"} {
		if Size(bytes) != want {
			t.Errorf("%v: got %s, want %s", bytes, Size(bytes), want)
		}
	}
}
