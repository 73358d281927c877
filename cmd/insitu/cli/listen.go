package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"insitu/adaptation"
	"insitu/adaptation/metrics"
	"insitu/cmd/insitu/internal/console"
	"insitu/internal/base/diag"
	"insitu/internal/config"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/secure"
)

const (
	// consoleAddress is where a controller listens unless it is told otherwise.
	consoleAddress = "127.0.0.1:7470"

	tokenVariable, readTokenVariable = "INSITU_TOKEN", "INSITU_READ_TOKEN"
	minTokenBytes, maxTokenBytes     = 16, 4096
)

// service is what the flags say of a command that runs until it is stopped.
type service struct {
	command       string
	tokenFile     string
	readTokenFile string
	tls           config.TLS
	logFormat     logFormat
	logLevel      slog.Level
	// announce, if set, is told where the console is.
	announce func(url string)
}

// registerService adds the flags of the listener and of the log.
func (a *app) registerService(cmd *cobra.Command) {
	cmd.PreRun = func(cmd *cobra.Command, _ []string) { a.service.command = cmd.Name() }
	a.registerLog(cmd)
	cmd.Flags().StringVar(&a.service.tls.Cert, "tls-cert", "", "listen for HTTPS alone, with the certificate in this PEM `FILE`")
	cmd.Flags().StringVar(&a.service.tls.Key, "tls-key", "", "PEM `FILE` with the key of --tls-cert")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	if cmd.Name() == "site" {
		cmd.Flags().String("listen", "", "serve /metrics, /healthz and /readyz at `HOST:PORT`")
		return
	}
	cmd.Flags().String("listen", "", "serve the console, /metrics, /healthz and /readyz at `HOST:PORT` (default "+consoleAddress+")")
	cmd.Flags().StringVar(&a.service.tokenFile, "token-file", "", "`FILE` with the console's token that reads and changes; or set "+tokenVariable)
	cmd.Flags().StringVar(&a.service.readTokenFile, "read-token-file", "", "`FILE` with the console's token that only reads; or set "+readTokenVariable)
}

// listen serves the metrics, the probes and any controller's console until stop is called.
// With no controller, it does so only if the configuration asks for that.
func (a *app) listen(d *client.Deployment, controller *adaptation.Controller, statuses func() []wire.Status, ready func() error) (stop func(), err error) {
	if d.Config.Listen == "" && controller == nil {
		return func() {}, nil
	}
	listener, err := a.service.open(d)
	if err != nil {
		return nil, fmt.Errorf("cannot listen: %w", err)
	}
	process := metrics.Process{Command: a.service.command, Release: releaseName(), Statuses: statuses, Ready: ready}
	if controller != nil {
		process.Report = controller.Report
	}
	routes := metrics.Handler(process)
	if controller != nil {
		handler, err := a.console(d, controller, listener.Addr().(*net.TCPAddr))
		if err != nil {
			listener.Close()
			return nil, err
		}
		routes.Handle("/", handler)
	}
	server := &http.Server{
		Handler: routes, ErrorLog: slog.NewLogLogger(d.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	d.Log.Info("serving /metrics, /healthz and /readyz", "address", listener.Addr().String())
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.Log.Error("cannot go on listening", "cause", err)
		}
	}()
	return func() { server.Close() }, nil
}

func (s *service) open(d *client.Deployment) (net.Listener, error) {
	listener, err := net.Listen("tcp", cmp.Or(d.Config.Listen, consoleAddress))
	if err != nil && d.Config.Listen == "" { // a second controller on the machine must not fail for a port that nobody asked for
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil || s.tls.Cert == "" {
		return listener, err
	}
	warnings := rate.Sometimes{Interval: time.Minute}
	settings, err := secure.ServerTLS(&s.tls, func(cause error) {
		warnings.Do(func() { d.Log.Warn("the listener keeps its last certificate", "cause", cause) })
	})
	if err != nil {
		listener.Close()
		return nil, err
	}
	return tls.NewListener(listener, settings), nil
}

func (s *service) url(address net.Addr) string {
	if s.tls.Cert != "" {
		return "https://" + address.String() + "/"
	}
	return "http://" + address.String() + "/"
}

func (s *service) tokens() (console.Tokens, error) {
	change, badChange := readToken(s.tokenFile, tokenVariable)
	read, badRead := readToken(s.readTokenFile, readTokenVariable)
	if read != "" && read == change {
		return console.Tokens{}, errors.New("the token that only reads must differ from the one that changes")
	}
	return console.Tokens{Change: change, Read: read}, errors.Join(badChange, badRead)
}

func (a *app) console(d *client.Deployment, controller *adaptation.Controller, address *net.TCPAddr) (http.Handler, error) {
	tokens, err := a.service.tokens()
	if err != nil {
		return nil, err
	}
	options := console.Options{
		Plugins: a.plugins, Exposed: !address.IP.IsLoopback(), Tokens: a.service.tokens,
		Network: func() (diag.Source, error) { return readNetwork(d.Config.Network) },
	}
	switch url := a.service.url(address); {
	case options.Exposed && tokens == console.Tokens{}:
		d.Log.Warn("the console is off: beyond loopback it needs --token-file, or "+tokenVariable+" set", "address", address.String())
	case a.service.announce != nil:
		a.service.announce(url)
	default:
		d.Log.Info("serving the console", "url", url)
	}
	return console.Handler(d, controller, options), nil
}

// readToken returns "" if no token is set. No flag takes one, since any user can read a process's arguments.
func readToken(path, variable string) (string, error) {
	token, place := os.Getenv(variable), variable
	if path == "" && token == "" {
		return "", nil
	}
	if path != "" {
		file, err := os.Open(path)
		var text []byte
		if err == nil {
			defer file.Close()
			text, err = io.ReadAll(io.LimitReader(file, 2*maxTokenBytes))
		}
		if err != nil {
			return "", fmt.Errorf("cannot read the token: %w", err)
		}
		token, place = string(text), path
	}
	token = strings.TrimSpace(token)
	if len(token) < minTokenBytes || len(token) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s: a token has %d to %d ASCII characters and no spaces; openssl rand -hex 24 makes one", place, minTokenBytes, maxTokenBytes)
	}
	return token, nil
}
