PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.lock
BROWSER_SOURCES := $(shell find static/src static/public -type f) static/package-lock.json

.PHONY: demo install test test-slow test-servers lint bench lock

demo: .venv/product
	$(BIN)/readroom demo $(ARGS)

install: .venv/everything

test: install
	$(BIN)/pytest $(ARGS)

test-slow: install
	$(BIN)/pytest -m slow $(ARGS)

# The same tests on PostgreSQL and Redis, which are started for the run. The packages that are left
# out use neither: import-linter forbids them to import Django or Celery.
DJANGO_FREE_PACKAGES := inference training \
	$(addprefix studies/,analysis reports scheduling statistics tables training_runs)
test-servers: install
	$(BIN)/python -m tests.support.servers $(BIN)/pytest \
		$(DJANGO_FREE_PACKAGES:%=--ignore=tests/%) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --no-fast-exit
	$(BIN)/lint-imports
	cd static && npm run --silent lint

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

lock: install
	$(BIN)/uv pip compile --quiet --universal --all-extras --no-header --no-annotate \
		--python-version 3.11 pyproject.toml -o requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Installing the package also builds the browser code.
.venv/product: pyproject.toml requirements.lock $(BROWSER_SOURCES) | $(BIN)/python
	@echo "Installing Readroom into .venv"
	$(PIP) -e .
	@touch $@

.venv/everything: pyproject.toml requirements.lock $(BROWSER_SOURCES) | $(BIN)/python
	@echo "Installing Readroom, PyTorch and the test tools into .venv"
	$(PIP) -e '.[train,server,oidn,dev,bench]'
	@touch $@ .venv/product
