package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"insitu/internal/base/site/part"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

// A resending is one run of resend.
type resending struct {
	*client.Resender
	site string

	left         rejections
	sent, before int
}

func (a *app) resendCommand() *cobra.Command {
	var site string
	cmd := &cobra.Command{
		Use:   "resend -c CONFIG --site NAME [FILE]",
		Short: "Send dead letters again, with their own times",
		Long: `Send the events in a site's dead letters to its input again, with their own times.
No letter is sent twice, however often this runs.

To mend them first, save what tail --dead prints, edit each "record", and give that
file, or - for standard input. A letter that is still no event, or is too old to
count, is named and left.`,
		Example: `  insitu resend -c insitu.yaml --site north
  insitu resend -c insitu.yaml --site north mended.jsonl`,
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&site, "site", "", "`NAME` of the site")
	registerHere(cmd)
	return configured(cmd, commandLog(a.stderr, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, args []string) error {
		if err := checkSiteFlag(d, site); err != nil {
			return err
		}
		resender, err := d.NewResender(ctx, site)
		if err != nil {
			return err
		}
		r := &resending{Resender: resender, site: site, left: rejections{out: a.stderr}}
		defer r.Close()
		if len(args) == 0 {
			err = r.sendAll(ctx, d)
		} else {
			err = r.sendFile(ctx, args[0], a.stdin)
		}
		if err = errors.Join(err, r.Flush(ctx)); err != nil {
			return err
		}
		fmt.Fprintf(a.stderr, "insitu: sent %s again; %d had been sent before\n", counted(r.sent, "event"), r.before)
		return r.left.finish(0)
	})
}

func (r *resending) sendAll(ctx context.Context, d *client.Deployment) (err error) {
	for i := 0; err == nil && i < d.Config.Sites[r.site].Parts(); i++ {
		name, number := part.Name(part.Site(r.site), i), 0
		err = d.ReadDead(ctx, name, func(letter []byte) error {
			number++
			return r.send(ctx, d.Names.Dead(name), number, letter)
		})
	}
	return err
}

// sendFile takes letters in any layout, since an editor or jq may have spread each over several lines.
func (r *resending) sendFile(ctx context.Context, path string, input io.Reader) error {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	letters := json.NewDecoder(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	for number := 1; ; number++ {
		var letter json.RawMessage
		switch err := letters.Decode(&letter); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%s: letter %d is no JSON, and only those before it were sent: %w", path, number, err)
		}
		if err := r.send(ctx, path, number, letter); err != nil {
			return err
		}
	}
}

func (r *resending) send(ctx context.Context, source string, number int, text []byte) error {
	letter, record, err := r.read(text)
	if err != nil {
		r.left.add(source, number, err)
	}
	if record == nil {
		return nil
	}
	isNew, err := r.Send(ctx, letter, record)
	switch {
	case errors.Is(err, client.ErrTooLarge):
		r.left.add(source, number, err)
		return nil
	case isNew:
		r.sent++
	default:
		r.before++
	}
	return err
}

// read returns no record for a letter of another site, or for a detection that a consumer has refused.
func (r *resending) read(text []byte) (letter *wire.Letter, record []byte, err error) {
	letter, err = wire.DecodeLetter(text)
	if err != nil {
		return nil, nil, errors.New(`it is no dead letter as tail --dead prints it, with the event as a string in "record"`)
	}
	record, isInput := client.RecordOf(letter)
	if part.Site(letter.Site) != part.Site(r.site) || !isInput {
		return letter, nil, nil
	}
	if err := r.Check(record); err != nil {
		return nil, nil, err
	}
	return letter, record, nil
}
