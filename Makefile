PYTHON ?= python3
HARBOR_PYTHON ?= python3.12
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := TASKMILL_TEST_WHEELS=$(CURDIR)/.venv/wheels $(BIN)/pytest

.PHONY: run loop test test-system test-docker test-models test-consumers bytecode lint

run: .venv/.installed
	@$(BIN)/taskmill run $(ARGS)

loop: .venv/.installed .venv/.models
	@$(BIN)/python benchmarks/loop.py $(TASKS) $(ARGS)

# Reordered, the files with few and slow tests would come last and leave a core idle.
test: .venv/.wheels bytecode
	$(PYTEST) -n 2 --dist loadgroup --no-loadscope-reorder -m 'not docker and not system' $(ARGS)

test-system: .venv/.wheels bytecode
	$(PYTEST) -n 2 --dist loadgroup -m 'system and not docker' $(ARGS)

test-docker: .venv/.wheels bytecode
	$(PYTEST) -m docker $(ARGS)

test-models: .venv/.wheels .venv/.models bytecode
	$(PYTEST) -s tests/models $(ARGS)

test-consumers: .venv/.wheels .venv/.models .venv/.verl .venv/.harbor bytecode
	$(PYTEST) tests/consumers $(ARGS)

# The tests start many processes, which may be barred from caching it themselves.
bytecode: .venv/.dev
	@$(BIN)/python -m compileall -q adapters api cli datasets environments flows rollouts verifiers \
		warehouse

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "taskmill needs Python 3.11 or later. Name one with: make PYTHON=python3.12"; exit 1; }
	@$(PYTHON) -m venv .venv || \
		{ echo "Python's venv module is missing. On Debian or Ubuntu, install python3-venv."; exit 1; }

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing taskmill into .venv. This takes a few minutes, once."
	@$(INSTALL) -e .
	@touch $@

.venv/.dev: .venv/.installed
	@$(INSTALL) -e '.[dev]'
	@touch $@

# Apart from taskmill's own packages, which they would otherwise constrain.
.venv/.models: tests/models/requirements.txt | $(BIN)/pip
	@$(PYTHON) -m venv .venv/models
	@.venv/models/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@.venv/models/bin/python -m pip install --quiet --disable-pip-version-check --no-deps -e .
	@touch $@

.venv/.verl: tests/consumers/verl.txt | $(BIN)/pip
	@$(PYTHON) -m venv .venv/verl
	@.venv/verl/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@.venv/verl/bin/python -m pip install --quiet --disable-pip-version-check --no-deps -e .
	@touch $@

.venv/.harbor: tests/consumers/harbor.txt | $(BIN)/pip
	@$(HARBOR_PYTHON) -m venv .venv/harbor || \
		{ echo "Harbor needs Python 3.12 or later. Name one with HARBOR_PYTHON=PATH."; exit 1; }
	@.venv/harbor/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

# The tests serve these from a package index of their own, on loopback.
.venv/.wheels: .venv/.installed Makefile
	@$(BIN)/python -m pip download --quiet --disable-pip-version-check -c constraints.txt \
		--dest .venv/wheels pytest pytest-timeout time-machine 'setuptools>=77' flit_core
	@$(BIN)/python -m pip download --quiet --disable-pip-version-check --no-deps \
		--dest .venv/wheels pytest==7.4.4
	@touch $@
