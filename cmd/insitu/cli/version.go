package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker in a release build.
var release string

// releaseName falls back on what Go has noted of the checkout.
func releaseName() string {
	if release != "" {
		return release
	}
	if build, known := debug.ReadBuildInfo(); known && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the release of this binary",
		Long:    "Print the release of this binary. For a deployment's plan versions, see insitu versions.",
		Example: `  insitu version`,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintf(a.stdout, "insitu %s (%s, %s/%s)\n", releaseName(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
