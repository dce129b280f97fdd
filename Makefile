# The first that is new enough: macOS's own python3 is 3.9.
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
# Two processes, whose torch threads sleep when idle rather than spin against each other.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist loadfile

.PHONY: demo test quick installs peers reference lint setup

demo: setup  ## Small real models on four benchmarks, beside chance and their ablations
	$(BIN)/avdialog demo

test: setup  ## Every test; downloads a few small models
	@sh scripts/system-packages.sh --browser
	$(PYTEST)

quick: setup  ## Each benchmark's scoring and runs, with no model
	$(PYTEST) -m "not slow" tests/avi/test_golden.py tests/runs/test_run.py tests/test_formats.py \
		tests/cli tests/dive tests/files tests/multi tests/partner tests/scoring \
		tests/turn_taking tests/qa/test_tables.py tests/qa/test_scoring.py

installs: setup  ## The wheel and the git URL in new environments, bare and with [all]; about 20 minutes
	EVERY_INSTALL=1 $(BIN)/pytest -s tests/test_install.py

peers: setup  ## Our adapters against real servers on loopback, which it installs into .peers
	@for script in scripts/peers/*.sh; do sh $$script || exit; done
	AVDIALOG_PEERS=1 $(BIN)/pytest -s -m peer tests/peers

reference: setup  ## Write docs/reference from the code
	$(BIN)/python scripts/reference.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

setup:
	@sh scripts/system-packages.sh
	@$(MAKE) --silent .venv/.installed

.venv/.installed: pyproject.toml
	@test -n "$(PYTHON)" || { echo "avdialog needs Python 3.11 or newer. Install it" \
		"(on a Mac: brew install python@3.13), or run: make PYTHON=/path/to/python"; exit 2; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	@# On every core, where pip would use one. Some packages hold templates that are no Python.
	$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib || true
	$(BIN)/python -m compileall -q src
	touch $@
