PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
CHAPTER ?= 02-dimensions

.PHONY: lab install demo test test-browser test-containers test-cuda test-windows lint notebooks bench

lab: $(READY)
	$(BIN)/tensorschool start my-course $(LAB_OPTIONS)

install: $(READY)

demo: $(READY)
	$(BIN)/python -m tensorschool.classroom.demo $(CHAPTER)

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal

test-browser: $(READY)
	$(BIN)/pytest -m browser

test-containers: $(READY)
	$(BIN)/pytest autograder/tests/classroom/in_a_clean_system.py

# It installs nothing, since a GPU node is often offline. Without a .venv it uses $(PYTHON).
test-cuda:
	OMP_NUM_THREADS=1 PYTHONPATH="$(CURDIR)/autograder$${PYTHONPATH:+:$$PYTHONPATH}" \
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m pytest -m "" --durations=5 \
	$(if $(ONLY),-k "test_a_gpu_works or ($(ONLY))") --numprocesses=auto --maxprocesses=6 --maxschedchunk=1 \
	autograder/tests/cuda autograder/tests/checking/test_devices.py

test-windows: $(READY)
	sh autograder/tests/windows/install.sh build/windows
	$(BIN)/pytest -m windows autograder/tests/windows

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

notebooks: $(READY)
	$(BIN)/python -m tensorschool.authoring $(ONLY)

bench: $(READY)
	$(BIN)/python autograder/benchmarks/bench.py $(ONLY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) autograder/check_python.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
