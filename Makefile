# Needs only Python 3.11 or later. Name another interpreter with: make PYTHON=python3.13 test
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
UV := .tools/uv/bin/uv

.PHONY: demo quickstart test reader lint lowest installs peers injection constraints

quickstart: $(VENV)/.runs
	$(BIN)/rotwatch run quickstart

demo: $(VENV)/.runs
	$(BIN)/rotwatch demo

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

# Pinned with ==, since uv's own lowest-direct silently takes a later version where another package asks for one.
lowest: $(UV)
	$(PYTHON) -c 'import re, tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
		print(*(re.sub(">=([^,]+).*", r"==\1", line) for line in project["dependencies"]), sep="\n")' > .tools/lowest.txt
	$(UV) venv --quiet --clear --seed --python .tools/uv/bin/python .tools/lowest
	$(UV) pip install --quiet --python .tools/lowest --constraint .tools/lowest.txt --editable '.[dev]'
	.tools/lowest/bin/python -m pytest --numprocesses auto --dist loadfile $(PYTEST_ARGS)

# Apart from `test`, since these fill new environments from the package registry.
installs: $(VENV)/.develops $(UV)
	$(BIN)/python -m pytest .ci/test_installs.py $(PYTEST_ARGS)

# In an environment of its own, since the peers bring many packages that rotwatch does not need.
peers:
	$(PYTHON) -m venv .tools/peers
	.tools/peers/bin/python -m pip install --quiet --editable . --requirement benchmarks/peers/requirements.txt
	.tools/peers/bin/python benchmarks/peers/compare.py

# In an environment of its own, for the frameworks that the tests do without.
injection:
	$(PYTHON) -m venv .tools/injection
	.tools/injection/bin/python -m pip install --quiet --editable . --requirement benchmarks/injection/requirements.txt
	.tools/injection/bin/python benchmarks/injection/run.py $(INJECTION_ARGS)

# Pins what the environment holds now. To upgrade a library: install it there, run the tests, then run this.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude rotwatch --exclude pip --exclude setuptools --exclude uv \
		| sed 's/+cpu$$//' > constraints.txt.new
	mv constraints.txt.new constraints.txt

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/python -m pip install --quiet uv==0.13.15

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
