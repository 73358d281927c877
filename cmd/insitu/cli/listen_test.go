package cli

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestTheListenerServesTLSAndTwoTokens(t *testing.T) {
	// Only its certificate, which is for 127.0.0.1, and its client are used.
	model := httptest.NewTLSServer(nil)
	defer model.Close()
	key, err := x509.MarshalPKCS8PrivateKey(model.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	addresses := freeAddresses(t, 3)
	inFolder(t, map[string]string{
		"c.yaml":   fmt.Sprintf(twoSites, addresses[:2]...),
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: model.Certificate().Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"changes":  "the-token-that-changes",
		"reads":    "the-token-that-reads",
	})
	const control = "control -c c.yaml --listen 127.0.0.1:0 "
	expectOutcome(t, control+"--tls-cert cert.pem", 2, "", "tls-key")
	expectOutcome(t, control+"--tls-cert key.pem --tls-key key.pem", 2, "", "cannot use the cert key.pem")
	expectOutcome(t, control+"--token-file reads --read-token-file reads", 2, "", "must differ")

	serve(t, fmt.Sprint("dev -c c.yaml --tls-cert cert.pem --tls-key key.pem --token-file changes --read-token-file reads --listen ", addresses[2]))
	status := func(scheme, token string) func() string {
		return func() string {
			request, _ := http.NewRequest(http.MethodGet, fmt.Sprint(scheme, "://", addresses[2], "/api/v1/status"), nil) // the address is sound
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := model.Client().Do(request)
			if err != nil {
				return err.Error()
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body) // what is missing shows in the comparison
			return response.Status + string(body)
		}
	}
	eventuallyHas(t, status("https", "the-token-that-reads"), "200 OK", `"may_change":false`)
	eventuallyHas(t, status("https", "the-token-that-changes"), "200 OK", `"may_change":true`)
	eventuallyHas(t, status("http", "none"), "400 Bad Request")
}
