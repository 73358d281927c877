package secure_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"insitu/internal/config"
	"insitu/internal/testkit/testcert"
	"insitu/topics/kafka"
	"insitu/topics/secure"
)

func TestBrokersWithMutualTLSAndSASL(t *testing.T) {
	t.Setenv("RIGHT", "hunter2")
	t.Setenv("WRONG", "hunter3")
	file, stranger := testcert.New(t), testcert.New(t)
	mutual := &config.TLS{CA: file, Cert: file, Key: file}
	server, err := secure.ServerTLS(mutual, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(server), kfake.EnableSASL(),
		kfake.Superuser(config.Plain, "u", "hunter2"), kfake.Superuser(config.Scram256, "u", "hunter2"), kfake.Superuser(config.Scram512, "u", "hunter2"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	for _, c := range []struct {
		name                string
		tls                 *config.TLS
		mechanism, variable string
		works               bool
		cause               string
	}{
		{"PLAIN", mutual, config.Plain, "RIGHT", true, ""},
		{"SCRAM-SHA-256", mutual, config.Scram256, "RIGHT", true, ""},
		{"SCRAM-SHA-512", mutual, config.Scram512, "RIGHT", true, ""},
		{"a wrong password", mutual, config.Scram512, "WRONG", false, ""},
		{"no password", mutual, config.Plain, "UNSET", false, "the variable UNSET"},
		{"no certificate", &config.TLS{CA: file}, config.Plain, "RIGHT", false, ""},
		{"another CA", &config.TLS{CA: stranger, Cert: file, Key: file}, config.Plain, "RIGHT", false, "unknown authority"},
		{"another name", &config.TLS{CA: file, Cert: file, Key: file, ServerName: "other"}, config.Plain, "RIGHT", false, "other"},
	} {
		t.Run(c.name, func(t *testing.T) {
			cluster := kafka.NewCluster("s", broker.ListenAddrs(), nil, slog.New(slog.DiscardHandler))
			defer cluster.Close()
			sasl := &config.SASL{Mechanism: c.mechanism, Username: config.Secret{Text: "u"}, Password: config.Secret{Variable: c.variable}}
			cluster.Security = kafka.Security{TLS: secure.ClientTLS(c.tls), SASL: secure.Mechanism(sasl)}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if _, err := cluster.Reach(ctx); (err == nil) != c.works || !strings.Contains(fmt.Sprint(err), c.cause) || strings.Contains(fmt.Sprint(err), "hunter") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestClientCredentialsGetOneToken(t *testing.T) {
	var issued atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id != "app" || secret != "hunter2" || r.FormValue("scope") != "kafka" {
			http.Error(w, "no such secret as hunter3", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"t%d","expires_in":3600}`, issued.Add(1))
	}))
	defer issuer.Close()
	mechanism := secure.Mechanism(&config.SASL{
		Mechanism: config.OAuthBearer, TokenURL: issuer.URL, Scopes: []string{"kafka"}, Extensions: map[string]string{"logicalCluster": "lkc-1"},
		ClientID: config.Secret{Text: "app"}, ClientSecret: config.Secret{Variable: "SECRET"},
	})
	t.Setenv("SECRET", "hunter3")
	if _, _, err := mechanism.Authenticate(t.Context(), ""); err == nil || !strings.HasSuffix(err.Error(), "it answered 401") {
		t.Errorf("a wrong secret gives %v", err)
	}
	t.Setenv("SECRET", "hunter2")
	for range 2 {
		if _, first, err := mechanism.Authenticate(t.Context(), ""); err != nil || string(first) != "n,,\x01auth=Bearer t1\x01logicalCluster=lkc-1\x01\x01" {
			t.Errorf("got %q, %v", first, err)
		}
	}
}
