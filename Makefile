PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: setup demo test lint test-simulation test-scale test-referee test-lab test-browser

setup: $(READY)

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo 'Install Python 3.11 or later. If it is not called python3, add PYTHON=its-name to this command.' >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
		echo 'Install the venv module of Python: on Debian or Ubuntu, run `sudo apt install python3-venv`.' >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(BIN)/python -m compileall -q src  # pip does this for any install but an editable one.
	touch $@

demo: $(READY)
	$(BIN)/trimtab demo

test: $(READY)
	$(BIN)/pytest -q -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-simulation: $(READY)
	$(BIN)/pytest -q -n auto tests/simulation

test-scale: $(READY)
	$(BIN)/pytest -q tests/scale

test-referee: $(READY)
	$(BIN)/pytest -q tests/referee

test-lab: $(READY)
	$(BIN)/pytest -q --durations=10 tests/lab

.PHONY: test-metal test-network-lab test-prometheus test-power test-deploy

test-metal: $(READY)
	$(BIN)/pytest -q --durations=10 tests/metal

test-network-lab: $(READY)
	$(BIN)/pytest -q tests/network_lab

test-prometheus: $(READY)
	$(BIN)/pytest -q tests/prometheus

test-power: $(READY)
	$(BIN)/pytest -q tests/power

test-deploy: $(READY)
	$(BIN)/pytest -q tests/deploy

.PHONY: dist docs freeze test-packaging

dist: $(READY)
	$(BIN)/uv build --python $(BIN)/python

freeze: $(READY)
	$(BIN)/python -m tests.support.surface
	$(BIN)/python -m tests.support.reference

docs: $(READY)
	$(BIN)/mkdocs build

test-packaging: $(READY)
	$(BIN)/pytest -q tests/packaging

test-browser: $(READY)
	$(BIN)/pytest -q tests/browser

.PHONY: bench bench-page

bench: $(READY)
	$(BIN)/python -m benchmarks.run $(if $(ONLY),--only $(ONLY)) \
		$(if $(SNAPSHOTS),--snapshots $(SNAPSHOTS)) $(if $(HOSTS),--hosts $(HOSTS)) \
		$(if $(LIMIT),--limit $(LIMIT)) $(if $(SEED),--seed $(SEED)) \
		$(if $(DAYS),--days $(DAYS)) $(if $(DENSE),--dense $(DENSE))

bench-page: $(READY)
	$(BIN)/python -m benchmarks.page
