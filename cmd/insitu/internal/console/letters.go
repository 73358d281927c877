package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// site returns the one in a request's path, if its dead letters may be read here.
func (s *server) site(r *http.Request) (string, error) {
	site := r.PathValue("site")
	if s.deployment.Cluster(site) == nil {
		return "", refusef(http.StatusNotFound, "there is no site %q; the sites are %s", site, strings.Join(s.deployment.Sites(), ", "))
	}
	if err := s.deployment.CheckOriginals(site); err != nil {
		return "", refusal{http.StatusForbidden, err}
	}
	return site, nil
}

func (s *server) deadLetters(r *http.Request) (any, error) {
	site, err := s.site(r)
	if err != nil {
		return nil, err
	}
	page, err := latest(r, s.deployment.Cluster(site), s.deployment.Names.Dead(site), containing(r.URL.Query().Get("contains")))
	if err != nil {
		return nil, err
	}
	return page, s.markResent(r.Context(), site, page.Records)
}

// containing returns a filter for the letters that have some text in their reason or record, in either case.
func containing(text string) func(*kafka.Record) bool {
	if text == "" {
		return nil
	}
	wanted := strings.ToLower(text)
	return func(record *kafka.Record) bool {
		letter, err := wire.DecodeLetter(record.Value)
		return err == nil && strings.Contains(strings.ToLower(letter.Reason+"\n"+letter.Text), wanted)
	}
}

func (s *server) markResent(ctx context.Context, site string, letters []record) error {
	settings, isConfigured := s.deployment.Config.Sites[site]
	if len(letters) == 0 || !isConfigured || !settings.HasOwnInput() {
		return nil
	}
	_, err := s.deployment.Cluster(site).Span(ctx, s.deployment.Names.Resent(site), 0)
	if errors.Is(err, kafka.ErrNoTopic) { // the site runs a release that makes none
		return nil
	}
	resent, err := s.deployment.ReadResent(ctx, site)
	if err != nil {
		return refusal{http.StatusServiceUnavailable, err}
	}
	for i := range letters {
		letter, err := wire.DecodeLetter(letters[i].Value)
		letters[i].Resent = err == nil && resent.Has(letter)
	}
	return nil
}

// A mending names a dead letter, and may give a record to take the place of its own.
type mending struct {
	Offset int64   `json:"offset"`
	Record *string `json:"record"`
}

// A sending is what has become of a mending.
type sending struct {
	Offset int64  `json:"offset"`
	Sent   bool   `json:"sent"`
	Reason string `json:"reason,omitempty"` // why not
}

// maxMendings is how many letters one request may send.
const maxMendings = 100

func (s *server) resend(r *http.Request) (any, error) {
	var request struct {
		Letters []mending `json:"letters"`
	}
	site, badSite := s.site(r)
	if err := cmp.Or(checkMayChange(r), badSite, s.deployment.CheckSite(site), decode(r, &request)); err != nil {
		return nil, err
	}
	if len(request.Letters) == 0 || len(request.Letters) > maxMendings {
		return nil, refusef(http.StatusBadRequest, "give from 1 to %d letters, each with its offset", maxMendings)
	}
	release, err := s.resending.take(r.Context())
	if err != nil {
		return nil, err
	}
	defer release()
	resender, err := s.deployment.NewResender(r.Context(), site)
	if err != nil {
		return nil, err
	}
	defer resender.Close()
	var sendings []sending
	for _, m := range request.Letters {
		reason, err := s.send(r.Context(), resender, site, m)
		if err != nil {
			return nil, refusal{http.StatusServiceUnavailable, err}
		}
		sendings = append(sendings, sending{Offset: m.Offset, Sent: reason == "", Reason: reason})
	}
	if err := resender.Flush(r.Context()); err != nil {
		return nil, refusal{http.StatusServiceUnavailable, err}
	}
	s.deployment.Log.Info("dead letters were given to be sent again", "site", site, "letters", len(sendings), "by", callerOf(r).name, "client", r.RemoteAddr)
	return map[string][]sending{"letters": sendings}, nil
}

// send returns why a letter stays where it is, or nothing.
func (s *server) send(ctx context.Context, resender *client.Resender, site string, m mending) (reason string, _ error) {
	letter, err := s.letterAt(ctx, site, m.Offset)
	if letter == nil || err != nil {
		return "there is no such letter, or retention has deleted it", err
	}
	record, isInput := client.RecordOf(letter)
	if !isInput {
		return "it is a detection that a consumer has refused, and no event", nil
	}
	if m.Record != nil {
		record = []byte(*m.Record)
	}
	if err := resender.Check(record); err != nil {
		return err.Error(), nil
	}
	isNew, err := resender.Send(ctx, letter, record)
	switch {
	case errors.Is(err, client.ErrTooLarge):
		return err.Error(), nil
	case !isNew:
		return "it has been sent before", err
	}
	return "", err
}

// letterAt returns nil if an offset has none.
func (s *server) letterAt(ctx context.Context, site string, offset int64) (letter *wire.Letter, _ error) {
	cluster := s.deployment.Cluster(site)
	span, err := cluster.Span(ctx, s.deployment.Names.Dead(site), 0)
	if err != nil || offset < span.Offset || offset >= span.End {
		return nil, err
	}
	span.Offset = offset
	span.End = offset + 1
	err = cluster.Scan(ctx, span, func(record *kafka.Record) error {
		letter, _ = wire.DecodeLetter(record.Value) // it is nil for any other record
		return nil
	})
	return letter, err
}
