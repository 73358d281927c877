# demo, build and test need only Go and make.

GO ?= go
FUZZTIME ?= 30s
SEED ?= 1
TAGS = integration,soak,esper,browser,upgrade
FAULTS ?= 200
SEEDS ?= 10000
PROFILE = cmd/insitu/default.pgo

.PHONY: build demo test conformance savings replay bench profile vet lint integration seeds soak upgrade scale esper jdk arm64 fuzz clean

build:
	$(GO) build -o insitu ./cmd/insitu

# With an empty build cache, compiling takes far longer than the demo, so it is
# done without a profile, inlining or debug information. The last two would miss a warm cache.
demo:
	@if [ "$$($(GO) list -f '{{.Stale}}' github.com/twmb/franz-go/pkg/kgo)" = false ]; then \
		$(GO) run -pgo=off ./cmd/insitu demo; \
	else \
		echo 'Compiling; the first time takes a while.' >&2; \
		CGO_ENABLED=0 GOGC=400 $(GO) run -pgo=off -gcflags='all=-l -dwarf=false' ./cmd/insitu demo; \
	fi

test:
	$(GO) test ./...

# Every case on five sites and three shards, of which test runs only a sample. Not part of CI.
conformance:
	$(GO) test -count=1 -timeout 15m ./conformance -run Dealt -deal-all

# The bytes that live deployments send, and how soon they alert. Needs what integration does. Not part of CI.
# CASES may narrow it, as in CASES='-workloads takeover -rates 0,2300 -sites 5 -length 30s -verbose'.
savings:
	$(GO) test -tags integration,soak -count=1 -timeout 0 -v ./integration -run '^TestSavings$$' -from '$(WORKLOADS)' -seed $(SEED) $(CASES)

# The bytes that each strategy sends in a replay of a million events. WORKLOADS may name a folder with another generator.
replay:
	$(GO) run ./integration/savings -from '$(WORKLOADS)' -seed $(SEED)

# Speed and memory beside the peers. Needs a JDK, Maven, kcat and Linux. Not part of CI.
bench:
	$(GO) run -pgo=$(PROFILE) ./integration/bench
	$(GO) test -tags integration,soak -count=1 -timeout 0 ./integration -run '^$$' -bench 'Throughput|Latency' -benchtime 1x

# The profile that guides the compiler: whole deployments over the workloads of replay, and one engine over those of bench.
profile:
	rm -rf .cache/profile && mkdir -p .cache/profile
	$(GO) run -trimpath ./integration/savings -cpuprofile .cache/profile/savings fraud takeover velocity variance
	$(GO) run -trimpath ./integration/bench -alone -parts engine -rounds 1 -cpuprofile .cache/profile/bench
	$(GO) tool pprof -proto -output $(PROFILE) .cache/profile/*

vet:
	$(GO) vet -tags $(TAGS) ./...

lint:
	$(GO) tool -modfile=tools/go.mod golangci-lint run

# Real Apache Kafka on loopback, in containers if a Docker engine answers. Needs Java 17 or later, Maven and kcat.
integration:
	$(GO) test -tags integration -count=1 -timeout 15m -v ./integration

# Whole deployments under simulated faults, of which test runs 300.
seeds:
	GOGC=400 $(GO) test -count=1 -timeout 0 ./processor/internal/simulation -run Faults -seed $(SEED) -seeds $(SEEDS)

# Real faults under load, on a Kafka cluster per site.
soak:
	$(GO) test -tags integration -count=1 -timeout 0 -v ./integration -run FaultsChange -seed $(SEED) -faults $(FAULTS)

# A rolling upgrade under load, from the binary of a release that is built from git. Needs what integration does. Not part of CI.
RELEASED ?= 47c7617
upgrade:
	set -e; dir=$$(mktemp -d); trap 'rm -rf "$$dir"' EXIT; \
	git archive $(RELEASED) | tar -x -C "$$dir"; \
	$(GO) build -C "$$dir" -pgo=off -o insitu ./cmd/insitu; \
	$(GO) test -tags integration,upgrade -count=1 -timeout 15m -v ./integration -run Upgraded -released "$$dir/insitu"

# Ten million events, flat memory, and the time that a recovery and a cutover take. Needs Linux, and 15 GB of disk.
scale:
	$(GO) test -tags integration,soak -count=1 -timeout 0 -v ./integration -run 'TenMillion|Memory' -bench Recovery -benchtime 1x
	$(GO) test -tags integration -count=1 ./integration -run '^$$' -bench Cutover -benchtime 9x

# Generated queries against Esper. Needs a JDK, and Maven or ESPER_JARS. Not part of CI.
esper:
	$(GO) run -tags esper ./integration/esper -seeds 0:300

# That arm64 gives the same rows. Go may fuse x*y + z there, unless it is written float64(x*y) + z. Needs qemu-user. Not part of CI.
arm64:
	! GOARCH=arm64 $(GO) build -gcflags='insitu/...=-S' ./cep ./processor/... 2>&1 | grep -E '\sFN?M(ADD|SUB)[DS]\s' | grep -v -e exact/sum.go -e strictmath/wide.go -e /optimizer/
	GOARCH=arm64 $(GO) test -exec qemu-aarch64 ./internal/base/strictmath ./internal/base/exact ./internal/lang/builtin ./internal/lang/epn/eep ./conformance

# Generated regular expressions, formats and dates against Java's. Needs JDK 17. Not part of CI.
# RECORD=1 first renews what is kept of its answers: the sample that test reads, and Unicode's blocks.
jdk:
ifdef RECORD
	java internal/lang/builtin/testdata/Oracle.java blocks > internal/lang/builtin/javaregexp/blocks.txt
	$(GO) test -count=1 ./internal/lang/builtin -run JDK -jdk 2500 -record
endif
	$(GO) test -count=1 -v ./internal/lang/builtin -run JDK -jdk 200000 -seed $(SEED)

# Every fuzz target in turn, for FUZZTIME each.
fuzz:
	@set -e; for package in $$($(GO) list ./...); do \
		targets=$$($(GO) test -list '^Fuzz' $$package); \
		for target in $$(echo "$$targets" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s $$package; \
		done; \
	done

clean:
	rm -f insitu

.PHONY: release image image-files console-check browser browser-kafka

VERSION ?= $(shell git describe --tags --always --dirty)
IMAGE ?= insitu
CERTIFICATES ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))

# Archives for Linux, macOS and Windows, in dist/. PLATFORMS may list fewer, such as linux/amd64.
release:
	GO='$(GO)' VERSION='$(VERSION)' deploy/release.sh

# The container image, from a binary that is built here, so that it pulls nothing.
image: image-files
	docker build -f deploy/Dockerfile --target prebuilt -t $(IMAGE) dist/image

image-files:
	mkdir -p dist/image/tmp
	cp $(CERTIFICATES) dist/image/ca-certificates.crt
	CGO_ENABLED=0 GOOS=linux $(GO) build -trimpath -ldflags '-s -w -X insitu/cmd/insitu/cli.release=$(VERSION)' -o dist/image/insitu ./cmd/insitu

cmd/insitu/internal/console/node_modules: cmd/insitu/internal/console/package-lock.json
	cd cmd/insitu/internal/console && npm ci --no-audit --no-fund --ignore-scripts && touch node_modules

# Lints and type-checks the console's scripts. Needs Node 20 or later.
console-check: cmd/insitu/internal/console/node_modules
	cd cmd/insitu/internal/console && npm run --silent check

# The console in headless Chromium, against live deployments. Needs Node, and chromium or CHROMIUM.
browser: cmd/insitu/internal/console/node_modules
	$(GO) test -tags browser -count=1 -run Browser ./cmd/insitu/internal/console

# One of those tests on Apache Kafka. Needs what integration does too.
browser-kafka: cmd/insitu/internal/console/node_modules
	GOFLAGS="$$GOFLAGS -pgo=off" $(GO) test -tags integration,browser -count=1 -v -run Browser ./integration
