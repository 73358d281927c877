package task

import (
	"time"

	"insitu/topics/kafka"
)

// shortcutPatience is how long a feed waits at an empty shortcut before it asks Kafka again.
// The writer may have been fenced, and not know it.
const shortcutPatience = 5 * time.Second

// tryShortcut stops fetching for a feed that has caught up with a writer in this process.
func (f *feeds) tryShortcut(feed *feed, fetched []*kafka.Record) {
	if !f.ride || feed.site != f.task.Site || len(fetched) == 0 {
		return
	}
	feed.rider = f.task.Shortcuts().board(fetched[len(fetched)-1], f.Wake)
	if feed.rider != nil {
		feed.heardAt = f.task.Now()
		f.Drop(feed.index)
	}
}

// nextByShortcut returns a block of a wanted feed, or nil. A feed whose shortcut has failed it is fetched again.
func (f *feeds) nextByShortcut(wants func(index int) bool) *Arrival {
	for place, feed := range f.all {
		if feed.rider == nil || !wants(place) {
			continue
		}
		record, end, ok := f.task.Shortcuts().take(feed.rider)
		if record != nil {
			feed.at.Offset = record.Offset + 1
			feed.end = end
			feed.heardAt = f.task.Now()
			return &Arrival{Index: place, Batch: kafka.Batch{Records: []*kafka.Record{record}, Next: feed.at, End: end}}
		}
		if !ok || f.task.Now().Sub(feed.heardAt) >= shortcutPatience {
			f.leaveShortcut(feed)
			f.fetch(place)
		}
	}
	return nil
}

func (f *feeds) leaveShortcut(feed *feed) {
	if feed.rider != nil {
		f.task.Shortcuts().leave(feed.rider)
		feed.rider = nil
	}
}
