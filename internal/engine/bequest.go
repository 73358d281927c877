package engine

import "insitu/internal/ir"

type Bequest struct{}

func (e *Engine) Wake(u *ir.Unit, parcels ...[]byte) error         { return nil }
func (e *Engine) Awake(u *ir.Unit) bool                            { return true }
func (e *Engine) Bequeath(b *Bequest, donor, heir *ir.Unit) []byte { return nil }
func (e *Engine) Retire(at, until int64, retiring []bool)          {}
func (e *Engine) Open() int                                        { return 0 }
