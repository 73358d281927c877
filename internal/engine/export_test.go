package engine

// General returns the options with chains and tallies turned off.
func General(options Options) Options {
	options.general = true
	return options
}

// Specialised counts the statements that run as chains or tallies.
func (e *Engine) Specialised() (n int) {
	for _, s := range e.statements {
		if s.chain != nil || s.tally != nil {
			n++
		}
	}
	return n
}
