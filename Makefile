PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: reproduce test test-floors lint bench reference wheel

reproduce: $(VENV)/.has-core
	$(BIN)/fwsp reproduce

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -q --numprocesses auto --dist worksteal

# A short test in an environment of its own, with each dependency at its lowest declared version.
test-floors:
	$(PYTHON) -m venv $(VENV)-floors
	sed -nE '/^dependencies/,/^]/s/^ *"([^>]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml >$(VENV)-floors/floors.txt
	$(VENV)-floors/bin/pip install --quiet --constraint $(VENV)-floors/floors.txt --editable . pytest
	$(VENV)-floors/bin/python -m pytest -q tests/test_smoke.py

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks

reference: $(VENV)/.has-core
	$(BIN)/python docs/make_reference.py

wheel: $(BIN)/pip
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
