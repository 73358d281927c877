package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"path"
	"strings"
)

// policy lets the page run its own files and nothing else. Trusted Types leave it no way to turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func withPolicy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// withMediaTypes does not leave the types to the host's tables, since a browser refuses a script that has a wrong one.
func withMediaTypes(next http.Handler) http.Handler {
	types := map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if known := types[path.Ext(r.URL.Path)]; known != "" {
			w.Header().Set("Content-Type", known)
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch foreign := origins.Check(r); {
		case foreign != nil:
			refuse(w, refusal{http.StatusForbidden, foreign})
		case s.Token != "" && !bears(r, s.Token):
			w.Header().Set("WWW-Authenticate", `Bearer realm="insitu"`)
			refuse(w, refusef(http.StatusUnauthorized, "the token is missing or wrong: send it as Authorization: Bearer TOKEN"))
		// The host is checked too, since a web page can have its own name resolve to this machine.
		case s.Token == "" && (s.Exposed || !loopback(r.RemoteAddr) || !loopback(r.Host)):
			refuse(w, refusef(http.StatusForbidden, "beyond loopback the console needs a token: start it with --token-file, or INSITU_TOKEN set"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// bears compares hashes, so that the time that it takes tells nothing of the token, not even its length.
func bears(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

func loopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
