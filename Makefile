# Each target but `gpu` installs what it needs into .venv, with Python 3.11 or later and nothing else.

PYTHON ?= python3
BIN := .venv/bin

# A strict editable install links each file, which lets mypy and editors follow the package's layout.
# It has to be redone when a file comes or goes, so its stamp is named after the list of files.
SOURCES := analysis api cli clustered corpus inference labelling mdc models report runtime workflows
FILES := $(shell find $(SOURCES) -type f ! -name '*.pyc' | sort | cksum | tr ' ' -)
INSTALLED := .venv/installed-$(FILES)
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check --config-settings editable_mode=strict

.PHONY: demo gpu test test-all lint install

demo: $(INSTALLED)
	$(BIN)/cotopic demo --out results/demo --force

# A GPU node often has no network and no tools to build a wheel. So this copies the package into place,
# and uses the libraries that PYTHON has.
gpu:
	rm -rf build/gpu && mkdir -p build/gpu && cp -R api build/gpu/cotopic
	cp -R $(filter-out api,$(SOURCES)) corpus/datasets build/gpu/cotopic
	PYTHONPATH=build/gpu:$$PYTHONPATH $(PYTHON) -m experiments.gpu --fresh $(ARGS)

# The install compiles no bytecode. Unless the tests keep theirs, each subprocess compiles JAX and SciPy again.
PYTEST := PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=$(CURDIR)/.venv/pycache \
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test: install
	$(PYTEST) -m "not exhaustive" $(ARGS)

test-all: install
	$(PYTEST) $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy -p cotopic -p experiments -p examples

install: $(INSTALLED)-dev

$(INSTALLED): pyproject.toml | $(BIN)/pip
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) -e .
	@rm -f .venv/installed-*
	@touch $@

$(INSTALLED)-dev: pyproject.toml | $(BIN)/pip
	@echo "Installing into .venv, with the tools for testing; the first time takes a few minutes."
	$(INSTALL) -e '.[dev]'
	@rm -f .venv/installed-*
	@touch $(INSTALLED) $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
