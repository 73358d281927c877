package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"strconv"
	"time"

	"insitu/internal/base/ir"
)

const (
	year           = 365 * 24 * time.Hour
	maxReplication = 15
)

// A setter parses the text of a setting and stores it.
type setter func(text string) error

// settings lists the keys that have a single value.
func (c *Config) settings() map[string]setter {
	return map[string]setter{
		"name":                 checked(&c.Name, checkName),
		"topic_prefix":         checked(&c.TopicPrefix, checkPrefix),
		"replication":          whole(&c.Replication, maxReplication),
		"dead_retention":       orNever(&c.DeadRetention, duration(&c.DeadRetention, time.Minute, 100*year)),
		"detections_retention": orNever(&c.DetectionsRetention, duration(&c.DetectionsRetention, time.Minute, 100*year)),
		"network":              checked(&c.Network, nil),
		"control":              checked(&c.Control, c.checkSite),
		"here":                 checked(&c.Here, c.checkSite),
		"timezone":             checked(&c.Timezone, checkZone),
		"listen":               checked(&c.Listen, checkAddress),
		"clock":                checked(&c.Clock, checkClock),
		"adapt":                checked(&c.Adapt, checkAdapt),
		"epoch":                duration(&c.Epoch, 10*time.Millisecond, 24*time.Hour),
		"cooldown":             duration(&c.Cooldown, 0, year),
		"payback":              duration(&c.Payback, time.Second, 100*year),
		"start_timeout":        duration(&c.StartTimeout, time.Second, 24*time.Hour),
		"drain_limit":          duration(&c.DrainLimit, time.Millisecond, 100*year),
		"shards":               whole(&c.Shards, ir.MaxShards),
		"state_memory_mb":      whole(&c.StateMemoryMB, 1<<30),
		"id_limit":             whole(&c.IDLimit, math.MaxInt),
		"state_limit":          whole(&c.StateLimit, math.MaxInt),
		"history_cache_mb":     whole(&c.HistoryCacheMB, 1<<20),
		"lateness":             lateness(&c.Lateness),
		"correct_within":       duration(&c.CorrectWithin, 0, year),
		"idle_timeout":         orNever(&c.IdleTimeout, duration(&c.IdleTimeout, 0, year)),
		"retention":            orNever(&c.Retention, duration(&c.Retention, time.Minute, 100*year)),
		"commit_interval":      duration(&c.CommitInterval, time.Millisecond, time.Minute),
		"mark_interval":        duration(&c.MarkInterval, time.Millisecond, time.Hour),
		"snapshot_interval":    duration(&c.SnapshotInterval, time.Millisecond, 24*time.Hour),
		"session_timeout":      duration(&c.SessionTimeout, time.Second, 5*time.Minute),
	}
}

func checked[T ~string](into *T, check func(string) error) setter {
	return func(text string) error {
		if *into = T(text); check == nil {
			return nil
		}
		return check(text)
	}
}

func whole(into *int, most int) setter {
	return func(text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 1 {
			return errors.New("give a whole number above 0")
		}
		if *into > most {
			return fmt.Errorf("the most is %d", most)
		}
		return nil
	}
}

func duration(into *time.Duration, least, most time.Duration) setter {
	return func(text string) (err error) {
		if *into, err = time.ParseDuration(text); err != nil {
			return errors.New("give a duration with its unit, such as 500ms, 2s, 10m or 24h")
		}
		if *into < least || *into > most {
			return fmt.Errorf("give a duration from %v to %v", least, most)
		}
		return nil
	}
}

func lateness(into *time.Duration) setter { return orWord(into, "auto", Auto, duration(into, 0, year)) }

func orNever(into *time.Duration, otherwise setter) setter {
	return orWord(into, "never", Never, otherwise)
}

func orWord(into *time.Duration, word string, meaning time.Duration, otherwise setter) setter {
	return func(text string) error {
		if *into = meaning; text == word {
			return nil
		}
		if err := otherwise(text); err != nil {
			return fmt.Errorf("%w, or %s", err, word)
		}
		return nil
	}
}

var (
	deploymentName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	topicPrefix    = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,30}[A-Za-z0-9])?$`)
	topicName      = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

func checkName(name string) error {
	if !deploymentName.MatchString(name) {
		return errors.New("give 1 to 64 letters, digits, - and _")
	}
	return nil
}

func checkPrefix(prefix string) error {
	if !topicPrefix.MatchString(prefix) {
		return errors.New("give 1 to 32 letters, digits, dots, - and _, with a letter or a digit at each end")
	}
	return nil
}

func checkTopic(name string) error {
	if !topicName.MatchString(name) {
		return errors.New("a topic's name has 1 to 249 letters, digits, dots, - and _")
	}
	return nil
}

func checkAdapt(text string) error {
	if text != string(AutoAdapt) && text != string(ManualAdapt) {
		return errors.New("give auto or manual")
	}
	return nil
}

func checkClock(text string) error {
	if clock := Clock(text); clock != WallClock && clock != EventClock {
		return errors.New("give wall or event")
	}
	return nil
}

func checkZone(name string) error {
	if _, err := time.LoadLocation(name); err != nil || name == "Local" {
		return errors.New("give an IANA name such as Europe/Athens")
	}
	return nil
}

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return errors.New("give HOST:PORT")
	}
	return nil
}

func (c *Config) checkSite(name string) error {
	if _, known := c.Sites[name]; !known {
		return fmt.Errorf("give one of the sites %v", c.SiteNames())
	}
	return nil
}
