package status

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
)

// Report is a deployment's state, as `insitu status --json` prints it.
type Report struct {
	Name       string         `json:"name"`
	Version    int            `json:"version"` // the live one; 0 if none is known
	Control    string         `json:"control"`
	Format     int            `json:"format,omitempty"` // the write format
	Mark       Mark           `json:"mark"`             // within which all detections are delivered
	Detections int64          `json:"detections"`
	HeldBy     string         `json:"held_by"`
	Stopped    []StoppedRule  `json:"stopped,omitempty"`
	Sites      []Site         `json:"sites"`
	Links      []wire.Link    `json:"links"` // since the reading process started
	Saving     *Saving        `json:"saving,omitempty"`
	Versions   Versions       `json:"versions"` // that run
	Ledger     *ledger.Ledger `json:"-"`
	// ConfigFlag is what a command that the report advises needs in order to run, such as -c /etc/insitu.yaml.
	ConfigFlag string `json:"config_flag"`
	pace       Pace
}

// Site is a site's state.
type Site struct {
	Name        string           `json:"name"`
	Problem     string           `json:"problem,omitempty"` // why its reports cannot be read
	Reads       int              `json:"reads,omitempty"`   // the newest format that all its processes can read, if any reports
	Events      map[string]int64 `json:"events"`            // by type
	DeadLetters int64            `json:"dead_letters"`
	// Late counts the events that came after the mark, and count all the same.
	Late int64 `json:"late_events"`
	// Repeated counts the records that were dropped because they repeat an id.
	Repeated int64 `json:"repeated_records,omitempty"`
	// Skipped counts the events whose types the live version does not declare. Undeclared has the first few types.
	Skipped    int64            `json:"skipped"`
	Undeclared map[string]int64 `json:"undeclared,omitempty"`
	Tasks      []Task           `json:"tasks"`
	Adapters   []Adapter        `json:"adapters,omitempty"`
}

// Task is a task's last report.
type Task struct {
	wire.TaskStatus
	Mark    Mark `json:"mark"`
	Drained Mark `json:"drained"`
	site    string
	at      time.Time // of the report
	aged    standing  // some seconds ago
}

// Mark is a mark that prints well when there is none yet.
type Mark int64

func (m Mark) String() string {
	switch int64(m) {
	case event.NoMark:
		return "none"
	case event.MinTime:
		return "the start"
	case event.Forever:
		return "the end"
	}
	return eventjson.FormatTime(int64(m))
}

// MarshalJSON gives epoch milliseconds, or null.
func (m Mark) MarshalJSON() ([]byte, error) {
	if int64(m) == event.NoMark {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, int64(m), 10), nil
}

// Statuses returns the report in the form in which processes give it.
func (r *Report) Statuses() []wire.Status {
	statuses := make([]wire.Status, len(r.Sites))
	for i, site := range r.Sites {
		statuses[i].Site = site.Name
		statuses[i].Reads = site.Reads
		for _, task := range site.Tasks {
			statuses[i].Tasks = append(statuses[i].Tasks, task.TaskStatus)
		}
		for _, adapter := range site.Adapters {
			statuses[i].Tasks = append(statuses[i].Tasks, adapter.reported)
		}
		statuses[i].Links = slices.DeleteFunc(slices.Clone(r.Links), func(link wire.Link) bool { return link.To != site.Name })
	}
	return statuses
}

func (r *Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "deployment: %s\n", r.Name)
	if r.Version > 0 {
		fmt.Fprintf(&text, "version:    %d, with the control site %s\ndetections: %d\nmark:       %s\n", r.Version, r.Control, r.Detections, r.Mark)
		fmt.Fprintf(&text, "format:     %s\n", r.describeFormat())
	}
	if r.Saving != nil {
		fmt.Fprintf(&text, "sends:      %s\nsaving:     %s\n", r.Saving.describeBytes(), r.Saving.describeFactor())
	}
	fmt.Fprintf(&text, "held by:    %s\n", r.HeldBy)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if len(r.Versions) > 1 {
		fmt.Fprintln(table)
		r.Versions.write(table)
	}
	r.writeStopped(table)
	fmt.Fprintln(table, "\nTASK\tSTATE\tMARK\tLAG\tKEPT\tFAULTS\tWAITS FOR")
	for _, site := range r.Sites {
		for _, t := range site.Tasks {
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%s\n", r.path(&t), t.State, t.Mark, t.Lag, t.StateSize, t.Counts.Faults, t.Waiting)
		}
	}
	r.writeAdapters(table)
	fmt.Fprintln(table, "\nSITE\tDEAD LETTERS\tLATE\tEVENTS")
	for _, site := range r.Sites {
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\n", site.Name, site.DeadLetters, site.Late, site.describeEvents())
	}
	r.writeUndeclared(table)
	if len(r.Links) > 0 {
		fmt.Fprintln(table, "\nFROM\tTO\tBYTES")
	}
	for _, link := range r.Links {
		fmt.Fprintf(table, "%s\t%s\t%d\n", link.From, link.To, link.Bytes)
	}
	_ = table.Flush() // a strings.Builder takes all
	return text.String()
}

// writeUndeclared quotes each name, since it comes from an event.
func (r *Report) writeUndeclared(table io.Writer) {
	if slices.ContainsFunc(r.Sites, func(site Site) bool { return site.Skipped > 0 }) {
		fmt.Fprintln(table, "\nSITE\tUNDECLARED TYPE\tSKIPPED")
	}
	for _, site := range r.Sites {
		others := site.Skipped
		for _, name := range slices.Sorted(maps.Keys(site.Undeclared)) {
			fmt.Fprintf(table, "%s\t%q\t%d\n", site.Name, name, site.Undeclared[name])
			others -= site.Undeclared[name]
		}
		if others > 0 {
			fmt.Fprintf(table, "%s\tothers\t%d\n", site.Name, others)
		}
	}
}

func (s *Site) describeEvents() string {
	if s.Problem != "" {
		return s.Problem
	}
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(s.Events)) {
		counts = append(counts, fmt.Sprintf("%s %d", name, s.Events[name]))
	}
	if s.Repeated > 0 {
		counts = append(counts, fmt.Sprintf("and %d dropped as repeats", s.Repeated))
	}
	return strings.Join(counts, ", ")
}
