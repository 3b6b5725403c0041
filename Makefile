PYTHON ?= python3
UV := $(or $(shell command -v uv),$(CURDIR)/.tools/bin/uv)
RUN := $(UV) run
BIOME := cd services/turboroom/web && npx --yes @biomejs/biome@2.6.12 check --error-on-warnings
# One worker more than there are cores, since many tests wait for a server.
PARALLEL ?= --numprocesses $(shell expr $$(nproc) + 1) --maxprocesses 4 --dist loadfile

.PHONY: demo up test-browser test test-checked test-install test-sst test-cluster test-compose
.PHONY: test-clouds test-slow test-prometheus soak fidelity fuzz bench lint format docs

demo: | $(UV)
	$(RUN) --no-dev turboroom demo

up: | $(UV)
	$(RUN) --no-dev turboroom up

test: | $(UV)
	$(RUN) pytest $(PARALLEL) -m "not slow"

# Eight ranks start under mpirun and torchrun, where they are on the PATH. CI has only mpirun, since
# PyTorch is large.
test-slow: | $(UV)
	$(RUN) pytest $(PARALLEL) -m slow

# The tests of the compiled code again, with bounds and overflow checks on.
test-checked: | $(UV)
	HYPOTHESIS_PROFILE=longer TURBOROOM_CHECKED_BUILD=1 UV_PROJECT_ENVIRONMENT=.venv-checked \
		$(RUN) --no-dev --group test pytest $(PARALLEL) tests/core tests/optimizer

# The pages in a real Chromium, which must be on the PATH.
test-browser: | $(UV)
	$(RUN) pytest --numprocesses 2 tests/browser

# Reads backfilled weeks from a real Prometheus on loopback, and tries the chart's alerts and
# dashboard. It and promtool must be on the PATH: Debian's package prometheus has both.
test-prometheus: | $(UV)
	$(RUN) pytest tests/prometheus

# Each way to install, then the demo from outside the checkout.
test-install: | $(UV)
	UV=$(UV) tests/install.sh

# Against Intel's own tool and the kernel's header. Needs Debian on x86-64.
test-sst: .tools/sst/usr/sbin/intel-speed-select | $(UV)
	$(RUN) pytest tests/sst

.tools/sst/usr/sbin/intel-speed-select:
	tests/sst/fetch.sh .tools/sst

# A tuned plan's commands, with the real gcloud and az, which reach no cloud. Needs micromamba.
test-clouds: .tools/gcloud/bin/gcloud .tools/az/bin/az
	PATH=$(CURDIR)/.tools/gcloud/bin:$(CURDIR)/.tools/az/bin:$$PATH $(RUN) pytest tests/clouds

.tools/gcloud/bin/gcloud:
	micromamba create -q -y -p $(CURDIR)/.tools/gcloud -c conda-forge google-cloud-sdk=588

.tools/az/bin/az: | $(UV)
	$(UV) venv --quiet --clear .tools/az
	$(UV) pip install --quiet --python .tools/az --prerelease allow azure-cli==2.91.0

# On a real kubelet, and under a real Docker engine, in namespaces of their own. The chart's image is
# built on the spot, and small local images stand in for public ones. The cluster has a pod network,
# DNS, a StorageClass and a registry, so the chart runs with its defaults. They skip, and say why,
# where they cannot run.
test-cluster: CLUSTER_TESTS = tests/cluster --ignore tests/cluster/test_compose.py
test-compose: CLUSTER_TESTS = tests/cluster/test_compose.py
test-cluster test-compose: | $(UV)
	@reason=$$(UV=$(UV) tests/cluster/prepare.sh .tools/cluster); status=$$?; \
	if [ $$status = 77 ]; then echo "Skipping $@: $$reason"; exit; fi; \
	[ $$status = 0 ] && $(RUN) pytest --numprocesses 2 --dist loadfile -o faulthandler_timeout=900 \
		$(CLUSTER_TESTS)

# Drives the allocator through seeded faults, hotplug, crashes and reboots. `make test-slow` runs a
# few dozen seeds.
FAULTS ?= 100000
soak: | $(UV)
	cd tests && $(RUN) python -m support.soak $(FAULTS)

# The cluster model beside each recording of a real cluster, or beside the folders of RECORDINGS.
fidelity: | $(UV)
	cd tests && $(RUN) python -m benchmarks.fidelity $(abspath $(RECORDINGS))

# The property tests with fresh examples, then small inputs that stand for much more. A run that
# outgrows the caps fails. The seed is in the commands that make prints, and SEED= repeats it.
ifndef SEED
SEED := $(shell date +%s)
endif
FUZZ_SECONDS ?= 3600
FUZZ_BYTES ?= 8000000000
CAPPED = timeout $(FUZZ_SECONDS) prlimit --data=$(FUZZ_BYTES)
fuzz: | $(UV)
	HYPOTHESIS_PROFILE=deep $(RUN) $(CAPPED) pytest -o faulthandler_timeout=900 \
		--hypothesis-seed=$(SEED) tests/fuzz tests/traces/test_damage.py
	cd tests && $(RUN) $(CAPPED) python -m fuzz.small_inputs $(SEED)

# Prints the figures of docs/performance.md. Give it an idle machine. With BENCHMARKS=waits,
# ROWS="tune pct" runs only the rows that have one of these words.
BENCHMARKS ?= waits optimizer prometheus pages cluster_search size_classes tuning policies \
	controller_weeks
bench: | $(UV)
	cd tests && for name in $(BENCHMARKS); do $(RUN) python -m benchmarks.$$name $(ROWS) || exit; done

lint: | $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) cython-lint cython_core
	$(RUN) buf lint protos
	$(RUN) lint-imports
	$(BIOME)

format: | $(UV)
	$(RUN) ruff format
	$(RUN) ruff check --fix
	$(BIOME) --write

# A test fails if the page is stale.
docs: | $(UV)
	cd tests && $(RUN) python -m guides.notices_page > ../docs/notices.md

# Some distributions ship Python without pip, or without venv, or without both.
$(CURDIR)/.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools uv \
		|| { $(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv; } \
		|| curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL=.tools/bin sh
	@test -x $@ || { echo "Could not fetch uv. Install it, or pip, and try again." >&2; exit 1; }
