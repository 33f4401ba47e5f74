PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint servers wheels cluster bench

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev,train]'
	touch $@

demo: .venv/installed
	mkdir -p demo/photos
	cp -p tests/support/surveys/*.jpg demo/photos
	$(BIN)/unshade run demo/photos demo/clean
	$(BIN)/unshade report --output demo/report.html

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

servers: .venv/installed
	$(BIN)/python -m deploy.install

# The tests start hundreds of processes, which may be barred from writing bytecode themselves.
# Many tests mostly wait for a server or a lease, so four run at once even on two cores.
test: .venv/installed
	$(MAKE) --no-print-directory --jobs 2 lint servers
	$(BIN)/python -m compileall -q unshade storage worker orchestrator deploy tests/support
	$(BIN)/pytest --numprocesses 4 --dist worksteal

wheels: .venv/installed
	$(BIN)/python -m deploy.wheels

cluster: .venv/installed
	$(BIN)/python -m deploy.cluster

bench: servers
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)")
