PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Hatchling copies the samples at install time, so a changed sample means installing again.
SAMPLES := $(shell find sample-clusters -type f)

.PHONY: demo test lint check bench screenshots samples control-plane

# SAMPLE=crowded opens a full cluster with Pending pods.
demo: .venv/app
	$(BIN)/nodeplan demo $(SAMPLE)

# A file stays on one process, so that its tests share a server. ARGS="-n 0" runs without workers.
# Many tests start the command, which would compile itself each time where Python writes no bytecode.
# GOGC trades the servers' memory for their time.
test: .venv/dev control-plane
	$(BIN)/python -m compileall -q core tui
	GOGC=400 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

bench: .venv/dev control-plane .tools/k9s
	$(BIN)/python -m compileall -q core tui
	$(BIN)/python -m tests.benchmarks $(ARGS)

screenshots: .venv/dev
	$(BIN)/python -m tests.app.screenshots

samples: .venv/dev
	$(BIN)/python -m tests.support.production

control-plane: $(if $(shell command -v micromamba),.tools/kube)

.tools/kube:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge \
		kubernetes-server=1.34 kubernetes-client=1.34 etcd kubernetes-helm || (rm -rf $@; false)

.tools/k9s:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge k9s=0.50 || (rm -rf $@; false)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/app: pyproject.toml constraints.txt $(SAMPLES) | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt $(SAMPLES) | $(BIN)/python
	$(PIP) --editable '.[aws,dev]'
	touch $@ .venv/app
