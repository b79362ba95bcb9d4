PORT ?= 8000
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-long lint catalogues chaos bench

run: .venv/requirements.installed
	$(BIN)/flask --app app db upgrade
	$(BIN)/gunicorn --bind 127.0.0.1:$(PORT) wsgi:app

# Without npm, the tests that need its packages are skipped.
FOR_TESTS := .venv/requirements-dev.installed $(if $(shell command -v npm 2>/dev/null),node_modules/.installed)

test: $(FOR_TESTS)
	$(BIN)/pytest -n 4 --dist worksteal -m "not long"

test-long: $(FOR_TESTS)
	$(BIN)/pytest -n 4 --dist worksteal -m long

lint: .venv/requirements-dev.installed node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npm run --silent lint

catalogues: .venv/requirements-dev.installed
	$(BIN)/pybabel -q compile --domain notifications --directory notifications/locale
	$(BIN)/pybabel -q compile --directory demo/translations

chaos: .venv/requirements-dev.installed
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

.venv-bench/installed: benchmarks/requirements.txt requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet -r $<
	touch $@

node_modules/.installed: package.json package-lock.json
	npm ci --silent --ignore-scripts
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: %.txt requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r $<
	touch $@
