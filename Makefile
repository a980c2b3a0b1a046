# Each target installs what it needs into .venv, with Python 3.11 or later and nothing else.

PYTHON ?= python3
BIN := .venv/bin

# A strict editable install links each file, which lets mypy and editors follow the package's layout.
# It has to be redone when a file comes or goes, so its stamp is named after the list of files.
FILES := $(shell find api clustered corpus inference mdc models -name '*.py' | sort | cksum | tr ' ' -)
INSTALLED := .venv/installed-$(FILES)

.PHONY: demo test lint install

demo: install
	$(BIN)/python -m experiments.demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy -p cotopic -p experiments -p examples

install: $(INSTALLED)

$(INSTALLED): pyproject.toml | $(BIN)/pip
	@echo "Installing into .venv; the first time takes a few minutes."
	$(BIN)/pip install --quiet --disable-pip-version-check --config-settings editable_mode=strict -e '.[dev]'
	@rm -f .venv/installed-*
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
