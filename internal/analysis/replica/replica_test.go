package replica_test

import (
	"slices"
	"testing"

	"insitu/internal/analysis/replica"
	"insitu/internal/base/diag"
	"insitu/internal/lang"
)

const declarations = `create schema Block (card string); create schema Pay (card string, amount int);
	create window Blocked#unique(card) as Block; insert into Blocked select * from Block;`

func TestOnlyWhatKeepsAndChangesNothingIsALookup(t *testing.T) {
	const isBlocked = ` where exists (select * from Blocked as b where b.card = p.card)`
	for rule, isLookup := range map[string]bool{
		`select p.card from Pay as p` + isBlocked:                                                         true,
		`select count(*) from Pay as p unidirectional, Blocked as b where b.card = p.card`:                true,
		`on Pay as p select b.card from Blocked as b where b.card = p.card`:                               true,
		`select count(*) from Pay as p` + isBlocked:                                                       false,
		`select p.card from Pay#time(5) as p` + isBlocked:                                                 false,
		`select prior(1, p.card) from Pay as p` + isBlocked:                                               false,
		`select p.card from Pay as p` + isBlocked + ` output first every 5 sec`:                           false,
		`select p.card from Pay as p` + isBlocked + ` and amount > (select max(amount) from Pay#time(5))`: false,
		`select p.card from Pay#lastevent as p, Blocked as b where b.card = p.card`:                       false,
		`select p.card from Pay#lastevent as p, Blocked as b unidirectional where b.card = p.card`:        false,
		`on Pay as p select and delete b.card from Blocked as b where b.card = p.card`:                    false,
		`insert into Blocked select card from Pay(amount > 100)`:                                          false,
	} {
		program, err := lang.Compile([]diag.Source{{Name: "r.epl", Text: declarations + rule + ";"}}, lang.Options{})
		if err != nil {
			t.Fatal(err)
		}
		keepers, err := replica.Keepers(program.Statements[0].Unit)
		staysAtItsSite := err == nil && !slices.Contains(keepers.Inputs, program.Schema("Pay"))
		if staysAtItsSite != isLookup {
			t.Errorf("%s: a payment stays at its site: %v (%v)", rule, staysAtItsSite, err)
		}
	}
}
