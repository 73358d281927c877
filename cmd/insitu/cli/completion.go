package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"insitu/internal/config"
)

// completionCommand takes the place of cobra's own, which has no examples and knows no flag's values.
func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a script that completes commands, flags and site names in a shell",
		Example: `  source <(insitu completion bash)
  insitu completion zsh > "${fpath[1]}/_insitu"
  insitu completion fish > ~/.config/fish/completions/insitu.fish
  insitu completion powershell | Out-String | Invoke-Expression`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args:      cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return root.GenZshCompletion(a.stdout)
			case "fish":
				return root.GenFishCompletion(a.stdout, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(a.stdout)
			}
			return fmt.Errorf("no completion for the shell %q: give bash, zsh, fish or powershell", args[0])
		},
	}
}

// completeDeployment teaches the shell the values of the flags of a command that has -c.
func completeDeployment(cmd *cobra.Command, path *string) {
	sites := func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		c, err := config.Load(*path, nil)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return c.SiteNames(), cobra.ShellCompDirectiveNoFileComp
	}
	for flag, values := range map[string]cobra.CompletionFunc{
		"config":     cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		"query":      cobra.FixedCompletions([]string{"epl", "json", "cep"}, cobra.ShellCompDirectiveFilterFileExt),
		"log-format": cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp),
		"log-level":  cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp),
		"site":       sites,
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, values) // it fails for a flag that the command does not have
	}
}
