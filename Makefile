PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin
INSTALLED := .venv/installed
DEMO := $(BIN)/waylog --home build/demo --scope default --kafka ""

.PHONY: install demo test test-all lint bench chaos kafka schemas constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	rm -rf build/demo && mkdir -p build/demo
	$(BIN)/python examples/office.py > build/demo/office.jsonl
	$(DEMO) ingest build/demo/office.jsonl
	$(DEMO) find "fire hydrant"
	$(DEMO) find giraffe
	$(DEMO) captions kettle --limit 1
	$(DEMO) audit 4
	$(DEMO) status
	$(DEMO) rebuild
	$(BIN)/python examples/tabletop.py build/demo
	$(DEMO) --scope tabletop why "at(block, shelf)"

test: $(INSTALLED)
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal -m "not kafka and not drives and not models and not slow"

test-all: $(INSTALLED)
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ONLY)

chaos: $(INSTALLED)
	$(BIN)/python -m tools.chaos $(ARGS)

kafka:
	exec $(PYTHON) tools/broker.py --port $(PORT)

schemas: $(INSTALLED)
	$(BIN)/python tools/freeze_schemas.py

constraints:
	rm -rf build/constraints && $(PYTHON) -m venv build/constraints
	build/constraints/bin/pip install --quiet ".[dev]"
	build/constraints/bin/pip freeze --exclude waylog > constraints.txt
