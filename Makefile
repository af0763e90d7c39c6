PYTHON ?= python3
SETUP ?= default
BIN = .venv/bin

.PHONY: run test test-deployment bench lint
.DELETE_ON_ERROR:

run: .venv/installed
	$(BIN)/python manage.py serve $(ARGS)

test: .venv/installed-dev
	PLUMBLINE_TEST_SETUP=$(SETUP) $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

test-deployment: .venv/installed-dev
	$(BIN)/python -m pytest tests/deployment/check_*.py $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.tour $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Plumbline needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

# Playwright fetches its own Chromium only where the system has none.
.venv/installed-dev: requirements-dev.txt requirements-team.txt .venv/installed
	$(BIN)/python -m pip install -r requirements-dev.txt
	command -v chromium || command -v chromium-browser || command -v google-chrome || $(BIN)/playwright install chromium
	touch $@
