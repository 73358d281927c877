package simulation

import (
	"errors"
	"slices"
	"strings"
	"time"

	"insitu/adaptation/cutover"
	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/optimizer"
	"insitu/optimizer/planning"
)

// These grow without end: alone, for each key, for a reader, and in a table.
var runaways = []string{
	`@name('Runaway') select a.k as k, b.v as v from pattern [every a=A -> b=B(k = a.k, v = 9)];`,
	`@name('Kept') insert into Kept select k, count(*) as n from A#keepall group by k;
	@name('KeptTwice') select k from Kept(n = 2);
	@name('KeptLately') select max(n) as most from Kept#time(1 sec);`,
	`create table Seen (k string primary key, v int primary key);
	on A as a merge Seen as s where s.k = a.k and s.v = a.v when not matched then insert select a.k as k, a.v as v;
	@name('Known') select b.k as k from B as b where exists (select * from Seen as s where s.k = b.k and s.v = b.v);`,
	`create table Each (k string primary key, v int primary key, n count(*));
	@strategy('home') into table Each select count(*) as n from A group by k, v;
	@name('Again') select k, Each[k, v].n as n from B;
	@strategy('home') @name('Beside') select k, count(*) as n from B#time(2 sec) group by k;`,
	`@name('OwnKept') select @site as site, count(*) as n from A#keepall group by @site;`,
}

// crowd gives the deployment a limit that some of its rules will pass.
func (s *scenario) crowd() {
	s.config.StateLimit = 4 + s.random.IntN(30)
	text := runaways[s.random.IntN(len(runaways))]
	s.addRules(diag.Source{Name: "runaway.epl", Text: text})
}

// resumeAll raises the limit now and then, and resumes what has stopped, until all rules have run to the end.
func (s *scenario) resumeAll(changing *bool) {
	for s.sleep(s.upTo(inputTime)) {
		if !*changing {
			s.config.StateLimit = ir.DefaultStateLimit
		} else if s.chance(2) {
			s.config.StateLimit *= 2
		}
		report := s.report()
		if s.plans.Live() == nil || s.plans.Pending() != nil {
			continue
		}
		if !*changing && report.Stopped == nil && s.isThrough() {
			return
		}
		s.resume(s.chance(6))
	}
}

func (s *scenario) resume(acceptLoss bool) {
	live := s.plans.Live()
	bound, err := s.bind(live.Plan)
	s.check(err)
	succession, _, err := cutover.Resumption(s.report(), bound.Program, nil, acceptLoss)
	s.check(err)
	if succession == nil || succession.Resume.Units == nil {
		return
	}
	s.seen["a stopped rule"]++
	r := s.again(succession)
	if _, err := optimizer.Plan(r); errors.Is(err, planning.ErrLoss) {
		succession.Resume.AcceptLoss = true
	}
	s.check(s.propose(r))
	s.sleep(time.Second)
}

// restarted returns the types of the detections that may miss rows, because a stop was given up.
func (s *scenario) restarted() (types []string) {
	for _, v := range s.plans.Versions {
		bound, err := s.bind(v.Plan)
		s.check(err)
		var units []*ir.Unit
		for _, f := range v.Fragments {
			for _, r := range f.Resumptions {
				unit := bound.Program.Units[r.Unit]
				switch {
				case !v.Committed():
				case !r.Lossless():
					s.seen["a rule that starts anew"]++
					units = append(append(units, unit), bound.Program.Dependants(unit)...)
				case r.Saved != nil:
					s.seen["a rule that is restored"]++
				default:
					s.seen["a rule that is replayed"]++
				}
			}
		}
		for _, unit := range units {
			for _, statement := range unit.Statements {
				types = append(types, statement.Type)
			}
		}
	}
	return types
}

// verifyStops checks that a stop changes nothing of other rules, nor of one that is resumed without loss.
func (s *scenario) verifyStops() {
	got, want, restarted := s.detections(), s.expected(s.load.Lines).Detections, s.restarted()
	isRestarted := func(line string) bool { return slices.Contains(restarted, header(line).Type) }
	s.compare("the detections", slices.DeleteFunc(slices.Clone(got), isRestarted), slices.DeleteFunc(slices.Clone(want), isRestarted))
	s.verifySound(got, want)
}

// verifySound checks that no detection comes twice, and that one engine gives each that is not marked.
func (s *scenario) verifySound(got, sound []string) {
	once := map[string]bool{}
	for _, line := range got {
		id := ids.FindString(line)
		switch marked := strings.Contains(line, partial); {
		case once[id]:
			s.failf("%s came twice", line)
		case marked:
			s.seen["a partial detection"]++
		case !slices.Contains(sound, line):
			s.failf("%s is not marked, and one engine does not give it", line)
		}
		once[id] = id != ""
	}
}
