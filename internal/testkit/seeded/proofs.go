package seeded

import (
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// RareProofs are the proofs that apply to few rules, and that a seeded test must still draw often.
var RareProofs = []string{"distinct values", "keys for a pull", "alibis", "a pulled match_recognize", "a pulled prev", "a pulled aggregate"}

// ProofsOf returns those of RareProofs that a plan rests on.
func ProofsOf(b *plan.Bound) (proofs []string) {
	for _, pull := range b.Pulls {
		s := b.Program.Units[pull.Unit].Statements[0]
		for i, used := range []bool{
			pull.Distinct, pull.Split, pull.Alibis, hasRecognize(s), s.LooksBack(), pull.Shares == nil && s.Select != nil && s.Select.Aggregated(),
		} {
			if used {
				proofs = append(proofs, RareProofs[i])
			}
		}
	}
	return proofs
}

func hasRecognize(s *ir.Statement) bool { return len(s.Streams) > 0 && s.Streams[0].Recognize != nil }
