#!/usr/bin/env bash
# Checks each thing in deploy/ with its own tool. It needs promtool, helm, docker-compose, systemd-analyze and jq,
# and takes the path of an insitu binary.
set -euo pipefail
insitu=$(realpath "$1")
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# fails_with TEXT COMMAND... wants the command to fail, and to say the text.
fails_with() {
	if "${@:2}" >"$work/said" 2>&1 || ! grep -qF "$1" "$work/said"; then
		echo "${*:2} should have failed with: $1" >&2
		cat "$work/said" >&2
		return 1
	fi
}

echo '-- alerts and dashboard'
promtool check config compose/prometheus.yml
promtool test rules monitoring/alerts_test.yml
jq '{groups: [{name: "dashboard", rules: [.panels[] | .id as $id | .targets[]
	| {record: "panel_\($id)_\(.refId)", expr: (.expr | gsub("[$]__rate_interval"; "1m"))}]}]}' \
	monitoring/dashboard.json >"$work/dashboard.yml"
promtool check rules "$work/dashboard.yml"

echo '-- Helm'
region=(helm/insitu -f helm/example-values.yaml --set site.name=europe)
control=(--set control.enabled=true --set control.tokenSecret=token --set podMonitor.enabled=true)
helm lint --strict --quiet "${region[@]}"
helm lint --strict --quiet "${region[@]}" "${control[@]}"
helm template shop "${region[@]}" >"$work/site.yaml"
helm template shop "${region[@]}" "${control[@]}" >"$work/control.yaml"
[[ $(grep -c '^kind: Deployment' "$work/site.yaml") == 1 && $(grep -c '^kind: Deployment' "$work/control.yaml") == 2 ]]
helm template shop "${region[@]}" "${control[@]}" --set control.readToken=true >"$work/reader.yaml"
grep -q /etc/insitu-token/read-token "$work/reader.yaml"
fails_with 'give one of config.sites: america, europe' helm template shop "${region[@]}" --set site.name=asia
fails_with 'config needs a name and sites' helm template shop helm/insitu
writer=("${region[@]}" --set-json 'config.sites.europe.consumers=[{"name":"copy","kind":"file","path":"seen.jsonl"}]')
fails_with 'the file consumer copy has nowhere to write' helm template shop "${writer[@]}"
helm template shop "${writer[@]}" --set site.dataClaim=files >"$work/writer.yaml"
grep -q 'claimName: "files"' "$work/writer.yaml"
[[ $(grep -cE '(value|mountPath): /var/lib/insitu' "$work/writer.yaml") == 2 ]]

echo '-- Compose'
INSITU_TOKEN=only-for-this-check docker-compose -f compose/compose.yaml config >"$work/compose.yaml"
grep -q 'INSITU_DATA_DIR: /var/lib/insitu' "$work/compose.yaml"
[[ $(grep -c 'target: /var/lib/insitu' "$work/compose.yaml") == 3 ]]
fails_with INSITU_TOKEN env -u INSITU_TOKEN docker-compose -f compose/compose.yaml config --quiet
"$insitu" plan -q compose/insitu/rules.epl --network compose/insitu/network.yaml >/dev/null

echo '-- systemd'
for unit in systemd/*.service; do
	sed "s|/usr/local/bin/insitu|$insitu|" "$unit" >"$work/$(basename "$unit")"
done
# It only warns of a key that it does not know.
complaints=$(systemd-analyze verify "$work/insitu-control.service" "$work/insitu-site@north.service" 2>&1) && [[ $complaints != *insitu* ]] || {
	echo "$complaints" >&2
	exit 1
}
