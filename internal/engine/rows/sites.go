package rows

import "strings"

// siteNumbers lets a row have a number for its site.
type siteNumbers struct {
	names   []string
	numbers map[string]uint32
	// recent has a number for each guess, since sites take turns and a lookup in the map takes long.
	recent [32]uint32
}

func (s *siteNumbers) number(site string) uint32 {
	guess := len(site)
	if guess > 0 {
		guess += int(site[0]) + 3*int(site[guess-1])
	}
	recent := &s.recent[guess%len(s.recent)]
	if int(*recent) >= len(s.names) || s.names[*recent] != site {
		*recent = s.lookUp(site)
	}
	return *recent
}

func (s *siteNumbers) lookUp(site string) uint32 {
	number, known := s.numbers[site]
	if known {
		return number
	}
	if s.numbers == nil {
		s.numbers = map[string]uint32{}
	}
	number = uint32(len(s.names))
	s.names = append(s.names, strings.Clone(site))
	s.numbers[s.names[number]] = number
	return number
}
