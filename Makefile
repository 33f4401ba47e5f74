PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint cluster bench

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev,train]'
	touch $@

demo: .venv/installed
	$(BIN)/python -m benchmarks.demo demo/photos
	$(BIN)/unshade run demo/photos demo/clean
	$(BIN)/unshade report --output demo/report.html

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/python -m deploy.install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

cluster: .venv/installed
	$(BIN)/python -m deploy.cluster

bench: .venv/installed
	$(BIN)/python -m deploy.install
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)")
