PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint bench

demo: .venv/core
	$(BIN)/python examples/write_tables.py build/demo
	$(BIN)/leman fit build/demo/edges.csv --nodes build/demo/nodes.csv --target community -o build/demo/model.leman
	$(BIN)/leman predict build/demo/model.leman build/demo/edges.csv --nodes build/demo/nodes.csv -o build/demo/predictions.csv
	@head -n 4 build/demo/predictions.csv

test: .venv/dev
	$(BIN)/python -m pytest -q

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One suite alone: make bench SUITE=layers
bench: .venv/bench
	$(BIN)/python -m benchmarks $(SUITE)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/dev .venv/bench: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$(@F)]"
	@touch $@
