PYTHON ?= python3
PORT ?= 9092
VENV := .venv
WORKERS := 2
BIN := $(VENV)/bin
QUICK := $(VENV)/installed-test
WHOLE := $(VENV)/installed-dev
SIM := build/sim/venv
MESA := libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libopengl0
DEMO := $(BIN)/waylog --home build/demo --scope default --kafka ""
# With a thread for each core, the workers' torch and numpy would spin while they wait for each other.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses $(WORKERS) --dist worksteal

# Python 3.10 has its own pins. They keep numpy 1, which the packages of ROS 2 Humble are built against.
ifeq ($(shell $(PYTHON) -c 'import sys; print(sys.version_info[:2] == (3, 10))'),True)
CONSTRAINTS := constraints-3.10.txt
PINNED := ".[test]" "numpy<2"
else
CONSTRAINTS := constraints.txt
PINNED := ".[dev]"
endif

# Tests start hundreds of processes, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-all lint bench chaos sim kafka schemas reference constraints

install: $(WHOLE)

# The demo and the quick tests do without torch, which takes minutes to install.
$(VENV)/installed-%: pyproject.toml $(CONSTRAINTS)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --constraint $(CONSTRAINTS) --editable ".[$*]"
	touch $@

demo: $(QUICK)
	rm -rf build/demo && mkdir -p build/demo
	$(BIN)/python examples/office.py > build/demo/office.jsonl
	$(DEMO) ingest build/demo/office.jsonl
	$(BIN)/python examples/inspection.py > build/demo/inspection.jsonl
	$(DEMO) ingest build/demo/inspection.jsonl
	$(BIN)/python examples/office_plan.py build/demo
	$(DEMO) floor-plan build/demo/office.yaml
	$(DEMO) alert "store blocked" --find pallet --in store
	$(BIN)/python examples/next_day.py > build/demo/next_day.jsonl
	$(DEMO) ingest build/demo/next_day.jsonl
	$(DEMO) changes --since 2026-03-02T00:00Z
	$(DEMO) alerts
	$(DEMO) find "fire hydrant"
	$(DEMO) find giraffe
	$(DEMO) captions kettle --limit 1
	$(DEMO) ask "Where is the blue crate?"
	$(DEMO) save build/demo/map.csv
	$(DEMO) audit 4
	$(DEMO) status
	$(DEMO) rebuild
	$(BIN)/python examples/tabletop.py build/demo
	$(DEMO) --scope tabletop why "at(block, shelf)"
	@echo 'To see it, run this and open http://127.0.0.1:8750'
	@echo '  $(DEMO) serve'

test: $(QUICK)
	$(PYTEST) -m "not kafka and not drives and not models and not slow"

test-all: $(WHOLE)
	$(PYTEST)

lint: $(WHOLE)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(WHOLE)
	$(BIN)/python -m benchmarks $(ONLY)

chaos: $(WHOLE)
	$(BIN)/python -m tools.chaos $(ARGS)

$(SIM)/installed: examples/arm/requirements.txt
	@# Without root, or on another system, the simulator says which libraries it lacks.
	-@if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && ! dpkg --status $(MESA) >/dev/null 2>&1; then \
		apt-get update -qq && apt-get install -qq --no-install-recommends $(MESA); fi
	$(PYTHON) -m venv $(SIM)
	$(SIM)/bin/pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

sim: $(WHOLE) $(SIM)/installed
	@$(BIN)/python examples/arm/episodes.py --python $(SIM)/bin/python $(ARGS)

kafka:
	exec $(PYTHON) tools/broker.py --port $(PORT)

schemas: $(WHOLE)
	$(BIN)/python tools/freeze_schemas.py

reference: $(QUICK)
	$(BIN)/python tools/reference.py

constraints:
	rm -rf build/constraints && $(PYTHON) -m venv build/constraints
	build/constraints/bin/pip install --quiet $(PINNED)
	build/constraints/bin/pip freeze --exclude waylog > $(CONSTRAINTS)
