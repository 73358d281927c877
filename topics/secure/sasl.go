package secure

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"insitu/internal/config"
)

const tokenTimeout = 10 * time.Second

// Mechanism returns nil for no SASL.
func Mechanism(s *config.SASL) sasl.Mechanism {
	if s == nil {
		return nil
	}
	scramAuth := func(context.Context) (scram.Auth, error) {
		user, password, err := readBoth(s.Username, s.Password)
		return scram.Auth{User: user, Pass: password}, err
	}
	switch s.Mechanism {
	case config.Scram256:
		return scram.Sha256(scramAuth)
	case config.Scram512:
		return scram.Sha512(scramAuth)
	case config.OAuthBearer:
		return oauth.Oauth((&bearer{settings: s}).auth)
	case config.MSKIAM:
		return aws.ManagedStreamingIAM((&iam{profile: s.Profile}).auth)
	}
	return plain.Plain(func(context.Context) (plain.Auth, error) {
		user, password, err := readBoth(s.Username, s.Password)
		return plain.Auth{User: user, Pass: password}, err
	})
}

func readBoth(name, secret config.Secret) (string, string, error) {
	first, firstErr := name.Read()
	second, secondErr := secret.Read()
	return first, second, errors.Join(firstErr, secondErr)
}

// A bearer shares a token among connections until it expires.
type bearer struct {
	settings *config.SASL
	mu       sync.Mutex
	token    *oauth2.Token
}

func (b *bearer) auth(ctx context.Context) (oauth.Auth, error) {
	if b.settings.Token.Given() {
		token, err := b.settings.Token.Read()
		return oauth.Auth{Token: token, Extensions: b.settings.Extensions}, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.token.Valid() || b.token.Expiry.IsZero() {
		token, err := b.fetch(ctx)
		if err != nil {
			return oauth.Auth{}, fmt.Errorf("cannot get a token from %s: %w", Address(b.settings.TokenURL), err)
		}
		b.token = token
	}
	return oauth.Auth{Token: b.token.AccessToken, Extensions: b.settings.Extensions}, nil
}

func (b *bearer) fetch(ctx context.Context) (*oauth2.Token, error) {
	id, secret, err := readBoth(b.settings.ClientID, b.settings.ClientSecret)
	if err != nil {
		return nil, err
	}
	client := HTTPClient(&config.Service{}, tokenTimeout)
	defer client.CloseIdleConnections()
	credentials := clientcredentials.Config{ClientID: id, ClientSecret: secret, TokenURL: b.settings.TokenURL, Scopes: b.settings.Scopes}
	token, err := credentials.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
		return nil, fmt.Errorf("it answered %d", refusal.Response.StatusCode) // the body may repeat the request
	}
	return token, Cause(err)
}
