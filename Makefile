# Each target installs its dependencies. The only prerequisites are make and Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
NODE_READY := tests/node/node_modules/ready

# Without cached bytecode, every process that the tests start would recompile its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-unit coverage check bench faults screenshots

demo: $(READY)
	$(BIN)/tabrelay demo

test: $(READY) $(NODE_READY)
	$(BIN)/pytest -n auto $(TESTS)

test-unit: $(READY)
	$(BIN)/pytest -n auto tests/unit

coverage: $(READY)
	$(BIN)/coverage run -m pytest tests/unit/relay
	$(BIN)/coverage report --skip-covered --show-missing

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	for platform in linux darwin win32; do $(BIN)/mypy --platform $$platform || exit; done

bench: $(READY) $(NODE_READY)
	$(BIN)/python -m tests.bench $(TOPICS)

faults: $(READY)
	TABRELAY_FAULT_CALLS=100000 $(BIN)/pytest -s --timeout 0 tests/stress/test_faults.py

screenshots: $(READY)
	$(BIN)/python screenshots/make.py
	$(BIN)/python screenshots/page.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

# Without npm, the tests that require these packages are skipped.
$(NODE_READY): tests/node/package.json
	if command -v npm >/dev/null; then cd tests/node \
		&& npm install --loglevel=error --no-audit --no-fund --no-package-lock --ignore-scripts \
		&& touch node_modules/ready; fi
