PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Two test processes fill two cores; more threads in each would only wait for one another.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal
SOURCES := harness plugins datasets tests benchmarks docs results

.PHONY: demo test test-slow test-thorough lint docs results benchmark-tools

demo: .venv/.core
	$(BIN)/cabinbench demo

test: .venv/.test
	$(PYTEST) -m "not slow"

test-slow: .venv/.test
	$(PYTEST) -m "slow and not thorough"

test-thorough: .venv/.test
	$(PYTEST) -m thorough

lint: .venv/.test
	$(BIN)/ruff check $(SOURCES)
	$(BIN)/ruff format --check $(SOURCES)
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.test
	$(BIN)/python -X utf8 docs/built_in.py > harness/cabinbench/api/built_in.txt
	$(BIN)/python -X utf8 docs/catalogue.py > docs/components.md
	$(BIN)/python -X utf8 docs/reference.py > docs/api.md

results: .venv/.test
	$(BIN)/python results/regenerate.py

benchmark-tools: .venv/.benchmark

.venv/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.%: .venv/.core
	$(PIP) --editable ".[$*]"
	touch $@
