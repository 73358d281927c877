package console

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"path"
	"time"

	"golang.org/x/time/rate"

	"insitu/topics/secure"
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

// Tokens are the console's. Either may be empty.
type Tokens struct {
	Change string // allows everything
	Read   string // allows what changes nothing
}

// A caller is whom the guard has let in.
type caller struct {
	mayChange bool
	name      string // as the reason of a version has it
}

type callerKey struct{}

func callerOf(r *http.Request) caller {
	c, _ := r.Context().Value(callerKey{}).(caller) // the zero value may change nothing
	return c
}

// checkMayChange must come before anything that a request changes.
func checkMayChange(r *http.Request) error {
	if !callerOf(r).mayChange {
		return refusef(http.StatusForbidden, "this token only reads: a change needs the one of --token-file or INSITU_TOKEN")
	}
	return nil
}

// fingerprint tells tokens apart, and is too short to give one away.
func fingerprint(token string) string {
	digest := sha256.Sum256([]byte(token))
	return hex.EncodeToString(digest[:3])
}

func (s *server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	warnings := rate.Sometimes{Interval: 10 * time.Second} // or a stranger could fill the log
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		admit := func(c caller) { next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, c))) }
		bears := func(token string) bool { return token != "" && secure.Bears(r, token) }
		foreign := origins.Check(r)
		tokens, unread := s.tokens()
		switch {
		case foreign != nil:
			refuse(w, refusal{http.StatusForbidden, foreign})
		case unread != nil:
			warnings.Do(func() { s.deployment.Log.Warn("the console refuses all requests", "cause", unread) })
			refuse(w, refusef(http.StatusServiceUnavailable, "the server cannot read its token"))
		case bears(tokens.Read):
			admit(caller{})
		case bears(tokens.Change):
			admit(caller{mayChange: true, name: "REST with token " + fingerprint(tokens.Change)})
		case tokens != Tokens{}:
			w.Header().Set("WWW-Authenticate", secure.Challenge)
			refuse(w, refusef(http.StatusUnauthorized, "the token is missing or wrong: send it as Authorization: Bearer TOKEN"))
		case s.Exposed || !secure.IsLocal(r):
			refuse(w, refusef(http.StatusForbidden, "beyond loopback the console needs a token: start it with --token-file, or INSITU_TOKEN set"))
		default:
			admit(caller{mayChange: true, name: "REST"})
		}
	})
}

func (s *server) tokens() (Tokens, error) {
	if s.Tokens == nil {
		return Tokens{}, nil
	}
	return s.Tokens()
}
