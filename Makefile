# Needs only Python 3.11 or later. Name another interpreter with: make PYTHON=python3.13 test
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: quickstart test reader lint peers constraints

quickstart: $(VENV)/.runs
	$(BIN)/rotwatch run quickstart

test: $(VENV)/.develops
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile $(PYTEST_ARGS)

# Never a part of `test`: on Linux, unless PyTorch's CPU build is installed first, pip takes a CUDA build of several GB.
reader: $(VENV)/.develops
	$(INSTALL) '.[reader]'

lint: $(VENV)/.develops
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/sqlfluff lint sql

# In an environment of its own, since the peers bring many packages that rotwatch does not need.
peers:
	$(PYTHON) -m venv .tools/peers
	.tools/peers/bin/python -m pip install --quiet --editable . --requirement benchmarks/peers/requirements.txt
	.tools/peers/bin/python benchmarks/peers/compare.py

# Pins what the environment holds now. To upgrade a library: install it there, run the tests, then run this.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude rotwatch --exclude pip --exclude setuptools --exclude uv \
		| sed 's/+cpu$$//' > constraints.txt.new
	mv constraints.txt.new constraints.txt

# pip is what venv adds last, so a setup that stopped halfway is begun again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rotwatch needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runs: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into $(VENV), which takes a few minutes the first time."
	$(INSTALL) .
	@touch $@

$(VENV)/.develops: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into $(VENV), which takes a few minutes the first time."
	$(INSTALL) '.[dev]'
	@touch $@ $(VENV)/.runs
