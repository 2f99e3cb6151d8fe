PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench pins

demo: .venv/installed
	$(BIN)/reportgen build sample_logs -o report.xlsx --note "Synthetic sample data; nothing here was measured."

test: .venv/installed-dev
	$(BIN)/python -m compileall -q reportgen
	$(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

pins: .venv/installed-dev
	$(BIN)/pip install --quiet --upgrade --upgrade-strategy eager --editable ".[dev]"
	$(BIN)/pip list --format freeze --exclude reportgen --exclude pip --exclude setuptools > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	$(BIN)/python -m compileall -q reportgen
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
