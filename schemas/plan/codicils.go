package plan

import "slices"

// Each site has a topic for the codicils of a version. Its first partitions are those in which the site's directories
// tell each of their homes of the base's codicils. Then each task has one, for its heirs.

// DirectoryOf returns the fragment that gives a home its keys. It returns false for a fragment that is no home.
func (p *Plan) DirectoryOf(fragment int) (directory int, isHome bool) {
	f := &p.Fragments[fragment]
	for _, d := range p.Domains {
		if f.Kind == Rules && slices.ContainsFunc(d.Units, func(h Homing) bool { return slices.Contains(f.Units, h.Unit) }) {
			return d.Directory, true
		}
	}
	return 0, false
}

// HomesOf lists the fragments that a directory gives their keys.
func (p *Plan) HomesOf(directory int) []int {
	return p.homesWhere(func(own int) bool { return own == directory })
}

func (p *Plan) homesWhere(wanted func(directory int) bool) (homes []int) {
	for fragment := range p.Fragments {
		if directory, isHome := p.DirectoryOf(fragment); isHome && wanted(directory) {
			homes = append(homes, fragment)
		}
	}
	return homes
}

func (p *Plan) homesToldBy(site string) []int {
	return p.homesWhere(func(directory int) bool { return p.BaseCorrects && p.Fragments[directory].Site == site })
}

// HomeCodicils returns the partition, at its directory's site, that has the codicils for a home.
func (p *Plan) HomeCodicils(home int) int32 {
	directory, _ := p.DirectoryOf(home)
	return int32(slices.Index(p.homesToldBy(p.Fragments[directory].Site), home))
}

// TaskCodicils returns the partition, at its own site, that has the codicils which a task writes for its heirs.
func (p *Plan) TaskCodicils(t Task) int32 {
	return int32(len(p.homesToldBy(p.Fragments[t.Fragment].Site)) + p.TaskIndex(t))
}

// CodicilPartitions returns how many a site's topic has.
func (p *Plan) CodicilPartitions(site string) int {
	return len(p.homesToldBy(site)) + len(p.Tasks(site))
}
