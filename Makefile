TOOLS := $(CURDIR)/.tools
SERVERS ?= redis-6.2/bin/redis-server redis-7/bin/redis-server redis-8/bin/redis-server valkey-9/bin/valkey-server
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# Most tests wait on servers, so more of them run at once than there are cores. SKIP is a pattern of tests to leave out.
GOTEST := go test -count=1 -parallel 8 -timeout 15m -skip "$$SKIP"

ifdef ROUTEGATE_TEST_SERVER
else ifneq ($(shell command -v redis-server),)
ROUTEGATE_TEST_SERVER := redis-server
else
ROUTEGATE_TEST_SERVER := $(TOOLS)/redis/bin/redis-server
endif
export ROUTEGATE_TEST_SERVER

.PHONY: build install dist lint server test test-all test-servers test-orchestrators test-tools chaos fuzz bench

build:
	go build -ldflags '-s -w' -o routegate .

install:
	go install -ldflags '-s -w' .

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
	  name=routegate-$$(echo $$platform | tr / -); \
	  mkdir -p dist/$$name; \
	  CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -buildvcs=auto -trimpath -ldflags '-s -w' -o dist/$$name/routegate .; \
	  cp -R README.md CHANGELOG.md docs dist/$$name; \
	  mkdir dist/$$name/plans; cp -R plans/examples plans/plan.schema.json dist/$$name/plans; \
	  tar -C dist -czf dist/$$name.tar.gz $$name; \
	  rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS

# The linter's shared cache can report the files of another checkout, so each checkout has its own.
lint:
	.ci/fetch lint
	go vet -tags bench,chaos,orchestrators,tools ./...
	GOLANGCI_LINT_CACHE=$(TOOLS)/lint-cache $(TOOLS)/lint/bin/golangci-lint run

server:
	@$(if $(filter $(TOOLS)/redis/%,$(ROUTEGATE_TEST_SERVER)),.ci/fetch redis,true)

test: server
	CGO_ENABLED=1 $(GOTEST) -race ./...

test-all: test-servers test-orchestrators test-tools

test-servers:
	.ci/fetch $(foreach server,$(SERVERS),$(firstword $(subst /, ,$(server))))
	set -e; for server in $(SERVERS); do \
	  echo "== $$server"; \
	  ROUTEGATE_TEST_SERVER=$(TOOLS)/$$server $(GOTEST) ./lua ./catalog ./internal/gate ./migrate/... ./internal/route ./internal/testbed/e2e; \
	done

# Kubernetes and Nomad run in a network namespace that has only loopback.
test-orchestrators: server
	.ci/fetch orchestrators
	go mod download
	PATH="$(TOOLS)/orchestrators/bin:$$PATH" unshare -rn sh -c \
	  'ip link set lo up && $(GOTEST) -tags orchestrators -run TestReal ./verify/inventory ./internal/testbed/e2e'

test-tools: server
	.ci/fetch lint promtool shells
	PATH="$$PATH:$(TOOLS)/lint/bin:$(TOOLS)/promtool/bin:$(TOOLS)/shells/bin" $(GOTEST) -tags tools -run TestWith ./internal/testbed/e2e

SEED ?= 1
chaos: server
	$(GOTEST) -parallel 4 -timeout 1h -tags chaos -run TestChaos -v ./internal/testbed/e2e -chaos.seed $(SEED) -chaos.heal-full

fuzz: server
	go test -run '^$$' -fuzz FuzzClassify -fuzztime 1m -fuzzminimizetime 20x ./internal/route
	go test -run '^$$' -fuzz FuzzLoad -fuzztime 1m -fuzzminimizetime 20x ./plans

BENCH ?= .
bench:
	.ci/fetch redis-8 redis-6.2 jq
	PATH="$(TOOLS)/redis-8/bin:$(TOOLS)/jq/bin:$$PATH" ROUTEGATE_TEST_SERVER=redis-server \
	  go test -tags bench -p 1 -timeout 1h -run '^$$' -bench '$(BENCH)' -benchtime 1x ./internal/testbed/bench ./internal/testbed/e2e ./migrate/fence ./migrate/heal
