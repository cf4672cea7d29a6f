PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: demo test bench bench-smoke lint install install-bench lock

demo: install
	$(BIN)/carelens demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

bench: install-bench
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.speed $(ARGS)

# Checks that the speed benchmarks run. `make test` does so for the accuracy benchmarks.
bench-smoke: install-bench
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.speed --smoke $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

install-bench: install
	$(UV) pip install --quiet --compile-bytecode --python .venv --constraints requirements.txt --group bench

# Pins versions without recording where they were downloaded from, as uv.lock would.
lock: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.15 --all-extras --group dev \
		--no-annotate --custom-compile-command "make lock" pyproject.toml -o requirements.txt

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

.venv/installed: pyproject.toml requirements.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv -r requirements.txt -e .
	touch $@
