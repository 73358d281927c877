package config

import (
	"errors"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// TLS names PEM files. With no CA, the system's are trusted.
type TLS struct{ CA, Cert, Key, ServerName string }

// The SASL mechanisms.
const (
	Plain       = "PLAIN"
	Scram256    = "SCRAM-SHA-256"
	Scram512    = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
	MSKIAM      = "AWS_MSK_IAM"
)

// SASL is how a process signs in to brokers.
type SASL struct {
	Mechanism          string
	Username, Password Secret
	// OAUTHBEARER has a token, or gets one with its client credentials.
	Token                  Secret
	TokenURL               string
	ClientID, ClientSecret Secret
	Scopes                 []string
	Extensions             map[string]string
	// Profile is that of AWS's shared files, for MSKIAM. Empty leaves the choice to AWS's own rules.
	Profile string
}

// Service is something that answers over HTTP, and how to sign in to it.
type Service struct {
	URL                string
	TLS                *TLS
	Username, Password Secret
	Token              Secret
	TokenHeader        string // empty sends the token as a bearer's
}

// Secured reports whether any site has TLS or SASL.
func (c *Config) Secured() bool {
	for _, site := range c.Sites {
		if site.TLS != nil || site.SASL != nil {
			return true
		}
	}
	return false
}

func (l *loader) tls(into **TLS) reader {
	return func(key, value *yaml.Node) error {
		if value.Kind != yaml.MappingNode {
			var on bool
			if value.Tag != "!!bool" || value.Decode(&on) != nil {
				return l.errorf(key, "tls takes true, false, or the keys ca, cert, key and server_name")
			} else if on {
				*into = &TLS{}
			}
			return nil
		}
		t := &TLS{}
		*into = t
		return l.readChecked(value, fields{"ca": l.file(&t.CA), "cert": l.file(&t.Cert), "key": l.file(&t.Key), "server_name": l.text(&t.ServerName)}, func() error {
			if (t.Cert == "") != (t.Key == "") {
				return errors.New("tls needs both cert and key, or neither")
			}
			return nil
		})
	}
}

func (l *loader) sasl(into **SASL) reader {
	return func(_, value *yaml.Node) error {
		s := &SASL{}
		*into = s
		return l.readChecked(value, fields{
			"mechanism": l.oneOf(&s.Mechanism, Plain, Scram256, Scram512, OAuthBearer, MSKIAM),
			"username":  l.textOrSecret(&s.Username), "password": l.secret(&s.Password), "token": l.secret(&s.Token),
			"token_url": l.url(&s.TokenURL), "client_id": l.textOrSecret(&s.ClientID), "client_secret": l.secret(&s.ClientSecret),
			"scopes": l.list(&s.Scopes, nil), "extensions": l.mapping(&s.Extensions, checkExtension), "profile": l.text(&s.Profile),
		}, s.check)
	}
}

func (s *SASL) check() error {
	hasClient := s.TokenURL != "" && s.ClientID.Given() && s.ClientSecret.Given()
	switch {
	case s.Mechanism == "":
		return errors.New("sasl needs a mechanism")
	case s.Mechanism != OAuthBearer && s.Extensions != nil:
		return errors.New("only OAUTHBEARER takes extensions")
	case s.Mechanism != MSKIAM && s.Profile != "":
		return errors.New("only AWS_MSK_IAM takes a profile")
	case s.Mechanism == MSKIAM && (s.Username.Given() || s.Password.Given() || s.Token.Given() || s.ClientSecret.Given()):
		return errors.New("AWS_MSK_IAM takes no secret here: it finds credentials where AWS's own tools do")
	case s.Mechanism == OAuthBearer && s.Token.Given() == hasClient:
		return errors.New("OAUTHBEARER needs either a token, or token_url, client_id and client_secret")
	case s.Mechanism != OAuthBearer && s.Mechanism != MSKIAM && (!s.Username.Given() || !s.Password.Given()):
		return errors.New(s.Mechanism + " needs a username and a password")
	}
	return nil
}

// The forms that RFC 7628 gives an extension, and to which Kafka's brokers hold it.
var (
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[!-~ \t\r\n]+$`)
)

func checkExtension(name, value string) error {
	if !extensionName.MatchString(name) || name == "auth" {
		return errors.New("an extension's name has only letters, and is not auth")
	}
	if !extensionValue.MatchString(value) {
		return errors.New("an extension's value is ASCII text")
	}
	return nil
}

func (l *loader) serviceFields(s *Service) fields {
	return fields{
		"url": l.url(&s.URL), "tls": l.tls(&s.TLS), "username": l.textOrSecret(&s.Username), "password": l.secret(&s.Password),
		"token": l.secret(&s.Token), "token_header": l.single(checked(&s.TokenHeader, checkName)),
	}
}

func (s *Service) check() error {
	if s.URL == "" {
		return errors.New("url is missing")
	} else if s.Username.Given() != s.Password.Given() {
		return errors.New("give both username and password, or neither")
	}
	return nil
}

func (l *loader) service(into **Service) reader {
	return func(_, value *yaml.Node) error {
		*into = &Service{}
		return l.readChecked(value, l.serviceFields(*into), (*into).check)
	}
}
