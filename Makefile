PYTHON ?= python3
BIN := .venv/bin
NEEDS_MORE := browser or model or cluster or integration
LEAN_ON_LIBRARIES := tests/sources tests/vectors tests/web/test_api.py tests/integrations/test_mcp.py tests/releases \
	tests/test_doors.py tests/cli/test_commands.py

.PHONY: demo test test-more test-cluster test-lowest test-all lint bench cluster cluster-stop

demo: .venv/has-base
	@$(BIN)/whyrank demo

# No service, browser or model.
test: .venv/has-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal -m "not ($(NEEDS_MORE))"

# The tests that need Chromium, a pretrained model or another framework.
test-more: .venv/has-dev
	$(BIN)/pytest -q -m "($(NEEDS_MORE)) and not cluster"

test-cluster: .venv/has-dev
	$(BIN)/pytest -q -m cluster

# Every dependency at the lowest version that pyproject.toml allows.
test-lowest: .venv/lowest
	.venv/lowest/bin/pytest -q -m "not (browser or model or cluster)" $(LEAN_ON_LIBRARIES)

.venv/lowest: pyproject.toml .venv/has-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --python $@/bin/python --resolution lowest-direct \
		--editable '.[test,approximate,dense,langchain,llamaindex,mcp,opensearch]'

test-all: test test-more test-cluster

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	scripts/lint-js

bench: .venv/has-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

cluster: .venv/has-opensearch
	$(BIN)/python scripts/cluster.py start $(ARGS)

cluster-stop: .venv/has-opensearch
	$(BIN)/python scripts/cluster.py stop

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "whyrank needs Python 3.11 or newer: make PYTHON=...")'
	@$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv ..." >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@ $(if $(filter dev bench,$*),.venv/has-test) .venv/has-base
