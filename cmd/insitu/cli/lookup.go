package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"insitu/internal/base/diag"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/pseudonym"
	"insitu/topics/client"
)

func (a *app) lookupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lookup -c CONFIG (--here SITE PSEUDONYM... | --field FIELD VALUE...)",
		Short: "Find the value behind a pseudonym, or the pseudonym of a value",
		Long: `Print the value behind each pseudonym. Only a site at which the value arose has it, so
run this there, and name that site with --here. It needs that site's brokers, and no key.

With --field, print the pseudonym of each value instead. That needs the key, and no brokers.`,
		Example: `  insitu lookup -c insitu.yaml --here eu ps_6a1f0c5e1b7a3d42e8b6c1d0a4f5e273
  insitu lookup -c insitu.yaml --field Payment.card 4111111111111111`,
		Args: cobra.MinimumNArgs(1),
	}
	field := cmd.Flags().String("field", "", "give the values' pseudonyms in this `FIELD`, as the configuration spells it")
	registerHere(cmd)
	timeout := registerTimeout(cmd, time.Minute)
	return configured(cmd, commandLog(a.stderr, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, args []string) error {
		if *field != "" {
			return a.printPseudonyms(d, *field, args)
		}
		ctx, cancel := context.WithTimeout(ctx, *timeout)
		defer cancel()
		return a.printValues(ctx, d, args)
	})
}

func (a *app) printPseudonyms(d *client.Deployment, field string, values []string) error {
	replacer, err := d.Config.Pseudonyms()
	if err != nil {
		return err
	}
	var fields []string
	for _, target := range replacer {
		fields = append(fields, string(target.Field))
	}
	i := slices.Index(fields, field)
	if i < 0 {
		return fmt.Errorf("the configuration gives %s no pseudonyms%s", field, diag.Suggest(field, fields))
	}
	for _, value := range values {
		a.printPair(replacer[i].Secret.Of(value), value)
	}
	return nil
}

func (a *app) printValues(ctx context.Context, d *client.Deployment, pseudonyms []string) error {
	if d.Config.Here == "" {
		return errors.New("a value is kept only at the site where it arose: run this there, and name that site with --here")
	}
	for _, text := range pseudonyms {
		if !pseudonym.Is(text) {
			return fmt.Errorf("%q is no pseudonym; to get that of a value, give --field", text)
		}
	}
	values, err := d.LookUp(ctx, d.Config.Here, pseudonyms)
	if err != nil {
		return err
	}
	for _, text := range pseudonyms {
		if value, isKnown := values[text]; isKnown {
			a.printPair(text, value)
			continue
		}
		fmt.Fprintf(a.stderr, "insitu: site %s has no value for %s; it arose at another site, or retention has deleted it\n", d.Config.Here, text)
		err = errIncomplete
	}
	return err
}

func (a *app) printPair(pseudonym, value string) {
	fmt.Fprintf(a.stdout, `{"pseudonym":%q,"value":%s}`+"\n", pseudonym, eventjson.AppendString(nil, value))
}
