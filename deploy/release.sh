#!/usr/bin/env bash
# Builds an archive for each platform, and their checksums, in dist/. It needs Go, tar and zip.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty)}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
out=$PWD/dist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"

archives=()
for platform in $platforms; do
	os=${platform%/*} arch=${platform#*/}
	name=insitu_${version}_${os}_$arch
	mkdir "$work/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch "${GO:-go}" build -trimpath \
		-ldflags "-s -w -X insitu/cmd/insitu/cli.release=$version" -o "$work/$name/" ./cmd/insitu
	git ls-files -z LICENSE README.md docs deploy examples | tar -c --null -T - | tar -x -C "$work/$name"
	if [[ $os == windows ]]; then
		archive=$name.zip
		rm -f "$out/$archive" # zip would add to it
		(cd "$work" && zip -qr "$out/$archive" "$name")
	else
		archive=$name.tar.gz
		tar -czf "$out/$archive" -C "$work" "$name"
	fi
	archives+=("$archive")
	echo "dist/$archive"
done
cd "$out"
shasum -a 256 "${archives[@]}" >SHA256SUMS
