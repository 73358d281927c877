package live

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/time/rate"

	"insitu/internal/config"
	"insitu/internal/format/envelope"
	"insitu/topics/kafka"
	"insitu/topics/secure"
)

func TestBeyondLoopbackIngestNeedsATokenOrACA(t *testing.T) {
	for _, c := range []struct {
		listener string
		service  config.Service
		want     int
	}{
		{"127.0.0.1:80", config.Service{}, http.StatusOK},
		{"[::]:80", config.Service{}, http.StatusForbidden},
		{"[::]:80", config.Service{TLS: &config.TLS{Cert: "c", Key: "k"}}, http.StatusForbidden},
		{"[::]:80", config.Service{TLS: &config.TLS{Cert: "c", Key: "k", CA: "a"}}, http.StatusOK},
		{"[::]:80", config.Service{Token: config.Secret{Text: "key"}}, http.StatusOK},
	} {
		i := &ingest{producer: testProducer(t, config.Adapter{Service: c.service}), limiter: rate.NewLimiter(1, 1), exposed: !secure.IsLoopback(c.listener)}
		request := httptest.NewRequest(http.MethodPost, "http://localhost/events", nil)
		request.RemoteAddr = "127.0.0.1:1"
		request.Header = http.Header{"Authorization": {"Bearer key"}, "Content-Type": {"text/csv"}}
		if got, err := i.admit(request); got != c.want {
			t.Errorf("%s with %+v answers %d, %v; want %d", c.listener, c.service, got, err, c.want)
		}
	}
}

func TestTheBookForgetsAllButTheLatestKeys(t *testing.T) {
	book := newKeyBook()
	for n, offset := range []int64{0, 10, 750_005} {
		key := digest{byte(n)}
		claim := &kafka.Record{Key: key[:], Value: []byte("cw"), Offset: offset}
		receipt := &kafka.Record{Key: key[:], Value: []byte("r"), Offset: offset + 1}
		book.add(&kafka.Batch{Records: []*kafka.Record{claim, receipt}, Next: kafka.Position{Offset: offset + 3}})
	}
	if len(book.notes) != 2 || book.notes[digest{0}] != nil || len(book.order) != 4 {
		t.Errorf("it has %v", book.notes)
	}
}

func TestAPostedDocumentGivesItsRecords(t *testing.T) {
	settings := config.Records{Envelope: envelope.Format{Records: "data"}}
	i := &ingest{producer: testProducer(t, config.Adapter{Records: settings}), maxBytes: 1000}
	records, _, err := i.events(t.Context(), []byte(`{"page":1,"data":[{"@time":1,"n":1},{"@time":2,"n":2}]}`))
	if err != nil || len(records) != 2 || string(records[1].Value) != `{"@type":"E","@time":2,"n":2}` {
		t.Errorf("got %v, %v", records, err)
	}
	if _, status, err := i.events(t.Context(), []byte(`{"n":1}`)); status != http.StatusBadRequest {
		t.Errorf("a body with no records gets %d, %v", status, err)
	}
}
