package status

import (
	"fmt"
	"slices"
	"time"

	"insitu/internal/base/site/part"
	"insitu/schemas/wire"
)

// A reader stands for the processes of a site that can read up to one format.
type reader struct {
	site   string
	format int
}

func (b *Board) noteReader(status *wire.Status) {
	id := reader{status.Site, max(status.Reads, wire.FirstFormat)}
	last := b.readers[id]
	last.renew(time.UnixMilli(status.Time), b.pause)
	b.readers[id] = last
}

// reads returns the newest format that all of a site's processes can read, or 0 if none has reported lately.
func (b *Board) reads(site string, now time.Time) (format int) {
	for id, last := range b.readers {
		if id.site == site && last.isFresh(now) && (format == 0 || id.format < format) {
			format = id.format
		}
	}
	return format
}

// CannotRead names a site that is not known to read a format, if there is one. Of the sites that are lost, only what is heard counts.
func (r *Report) CannotRead(format int, lost []string) string {
	for _, site := range r.Sites {
		switch {
		case site.Reads == 0 && !slices.Contains(lost, part.Site(site.Name)):
			return fmt.Sprintf("no process of site %s reports", site.Name)
		case site.Reads > 0 && site.Reads < format:
			return fmt.Sprintf("site %s has a process of an earlier release", site.Name)
		}
	}
	return ""
}

func (r *Report) describeFormat() string {
	if r.Format >= wire.NewestFormat {
		return fmt.Sprint(r.Format)
	}
	cause := r.CannotRead(wire.NewestFormat, nil)
	if cause == "" {
		return fmt.Sprintf("%d; a controller, or insitu resume, raises it to %d", r.Format, wire.NewestFormat)
	}
	return fmt.Sprintf("%d, and not yet %d: %s", r.Format, wire.NewestFormat, cause)
}
