// Package doctor tests what a process of a deployment must reach, and lists the topics and ACLs that it needs. It changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"insitu/internal/config"
	"insitu/topics/client"
	"insitu/topics/foreign/intake"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

// Report has an entry for the brokers of each site.
type Report struct {
	Role  string  `json:"role"`
	Sites []*Site `json:"sites"`
}

// Site is what was found at a site, and what is needed there.
type Site struct {
	Name    string            `json:"site"`
	Brokers []string          `json:"brokers"`
	Checks  []Check           `json:"checks"`
	Topics  []client.TopicUse `json:"topics"`
	ACLs    []client.ACL      `json:"acls"`
}

// Check is one finding.
type Check struct {
	Result string `json:"result"`
	Text   string `json:"text"`
}

// The results.
const (
	OK      = "ok"
	Warning = "warning"
	Failed  = "failed"
)

// Needs returns the report without its checks, and connects to nothing.
func Needs(d *client.Deployment, role string) *Report {
	r := &Report{Role: role}
	for _, name := range d.Config.WholeSites() {
		r.Sites = append(r.Sites, &Site{Name: name, Brokers: d.Config.Sites[name].Brokers, Checks: []Check{}, Topics: d.Topics(name), ACLs: d.ACLs(name)})
	}
	return r
}

// Examine tests every site with this process's credentials, against what the role needs, until ctx ends.
func Examine(ctx context.Context, d *client.Deployment, role string) *Report {
	r := Needs(d, role)
	var examining sync.WaitGroup
	for _, site := range r.Sites {
		e := &examination{site, d, d.Config.Sites[site.Name], d.Cluster(site.Name)}
		examining.Go(func() {
			if !e.link(ctx) {
				return
			}
			e.access(ctx, role)
			e.topics(ctx, role)
			if role == site.Name {
				e.inputs(ctx)
				e.coordinators(ctx) // last, since it may take all the time that is left
			}
		})
	}
	examining.Wait()
	return r
}

// Failed reports whether any check has.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Sites, func(s *Site) bool {
		return slices.ContainsFunc(s.Checks, func(c Check) bool { return c.Result == Failed })
	})
}

type examination struct {
	*Site
	deployment *client.Deployment
	settings   config.Site
	cluster    *kafka.Cluster
}

func (e *examination) note(result, format string, args ...any) {
	e.Checks = append(e.Checks, Check{result, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; ")})
}

func (e *examination) link(ctx context.Context) (works bool) {
	security := "no TLS"
	if t := e.settings.TLS; t != nil && t.Cert != "" {
		security = "mutual TLS"
	} else if t != nil {
		security = "TLS"
	}
	if s := e.settings.SASL; s != nil {
		security += " and " + s.Mechanism
		if e.settings.TLS == nil && (s.Mechanism == config.Plain || s.Mechanism == config.OAuthBearer) {
			e.note(Warning, "%s without TLS sends the secret as it is", s.Mechanism)
		}
	}
	brokers, err := e.cluster.Reach(ctx)
	var trip time.Duration
	if err == nil {
		trip, err = e.cluster.RoundTrip(ctx)
	}
	if err != nil {
		e.note(Failed, "cannot connect with %s: %v", security, err)
		return false
	}
	e.note(OK, "reached every broker (%d) with %s; a round trip takes %v", brokers, security, trip.Round(10*time.Microsecond))
	if e.cluster.Replication > brokers {
		e.note(Failed, "replication is %d, which is more than there are brokers", e.cluster.Replication)
	}
	if e.cluster.LacksSafeTransactions(ctx) {
		e.note(Warning, "%s", kafka.UnsafeTransactions)
	}
	return true
}

func (e *examination) access(ctx context.Context, role string) {
	before := len(e.Checks)
	for _, acl := range e.ACLs {
		if acl.Role != role {
			continue
		}
		if denied, err := e.denied(ctx, acl); err != nil {
			e.note(Failed, "cannot test the access to %s %s: %v", acl.Resource, pattern(acl), err)
		} else if len(denied) > 0 {
			e.note(Failed, "%s lacks %s on %s %s", role, strings.Join(denied, ", "), acl.Resource, pattern(acl))
		}
	}
	if len(e.Checks) == before {
		e.note(OK, "the brokers deny nothing that %s needs", role)
	}
}

// denied tries a prefix with a name that begins with it.
func (e *examination) denied(ctx context.Context, acl client.ACL) ([]string, error) {
	name := acl.Name
	if acl.Prefixed || name == "*" {
		name = strings.TrimSuffix(name, "*") + "probe"
	}
	if acl.Resource == client.TopicResource {
		return e.cluster.Denied(ctx, name, acl.Operations)
	}
	if hidden, err := e.cluster.Hides(ctx, name, acl.Resource == client.TransactionResource); !hidden {
		return nil, err
	}
	return acl.Operations, nil
}

// coordinators finds brokers that cannot create their own topics, as when there are too few for the replicas.
func (e *examination) coordinators(ctx context.Context) {
	name := e.deployment.Names.Group(e.Name, 0)
	if err := e.cluster.AwaitCoordinator(ctx, name, true); err != nil {
		e.note(Failed, "no broker coordinates transactions; see that there are enough for transaction.state.log.replication.factor: %v", err)
	} else if err := e.cluster.AwaitCoordinator(ctx, name, false); err != nil {
		e.note(Failed, "no broker coordinates groups; see that there are enough for offsets.topic.replication.factor: %v", err)
	}
}

func (e *examination) inputs(ctx context.Context) {
	schemas := registry.New(e.settings.Registry)
	defer schemas.Close()
	if e.settings.Registry != nil {
		if err := schemas.Ping(ctx); err != nil {
			e.note(Failed, "%v", err)
		} else {
			e.note(OK, "the registry answers")
		}
	}
	topics, listErr := e.cluster.Topics(ctx)
	for _, input := range e.settings.Inputs {
		partitions, err := 0, listErr
		for topic, count := range topics {
			if e.settings.InputOf(topic) == input && e.deployment.Names.Reads(e.deployment.Config, e.Name, topic) {
				partitions += count
			}
		}
		if settings := e.settings.Settings[input]; settings != nil {
			_, fileErr := intake.New(settings.Records, nil, schemas)
			err = errors.Join(err, fileErr)
		}
		switch {
		case err != nil:
			e.note(Failed, "the input %s: %v", input, err)
		case partitions > 0:
			e.note(OK, "the input %s is there (partitions: %d)", input, partitions)
		case config.IsPattern(input):
			e.note(Warning, "the input %s matches no topic that can be seen", input)
		default:
			e.note(Failed, "the input %s does not exist, or cannot be seen", input)
		}
	}
}
