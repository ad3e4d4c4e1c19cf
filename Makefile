# Each target sets up .venv first. To choose its Python: make PYTHON=/path/to/python test
PYTHON ?= $(shell sh scripts/find_python.sh)
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test test-fast test-devices lint check-gpu install requirements model

demo: $(READY)
	$(BIN)/python -m mgc_jax.main --config configs/cnn_te.py

# The third worker keeps two cores busy while another waits for a subprocess or a timeout.
test: $(READY)
	$(BIN)/python -m pytest --numprocesses 3 --dist loadfile -m "not multidevice"

test-fast: $(READY)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m "not slow and not multidevice"

test-devices: $(READY)
	JAX_NUM_CPU_DEVICES=4 $(BIN)/python -m pytest -m multidevice

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Compiles training steps for an H100, with no GPU, and holds them to their budgets.
CONFIGS ?= all
check-gpu: .venv-gpu/ready
	.venv-gpu/bin/python -m scripts.compile_for_gpu --check --config $(CONFIGS)
	.venv-gpu/bin/python -m scripts.compile_for_gpu --check --config $(CONFIGS) --devices 8

.venv-gpu/ready: requirements.txt
	test -x .venv-gpu/bin/pip || "$(or $(PYTHON),$(error Python 3.14 is needed))" -m venv .venv-gpu
	.venv-gpu/bin/pip install --quiet --no-compile --constraint requirements.txt \
		"jax[cuda13]" flax optax ml-collections msgspec platformdirs rich
	touch $@

install: $(READY)

$(READY): requirements.txt pyproject.toml
	test -x $(BIN)/pip || "$(or $(PYTHON),$(error Python 3.14 is needed))" -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# Makes the shipped model again: make model GTZAN=path/to/gtzan
model: $(READY)
	@test ! -e runs/shipped/metrics.json || { echo "Move the old runs/shipped away first."; false; }
	$(BIN)/mgc train --config recommended --data "$(or $(GTZAN),gtzan)" --workdir runs/shipped
	rm -f mgc_jax/shipped.safetensors
	$(BIN)/mgc export runs/shipped --output mgc_jax/shipped.safetensors

# Pins the latest releases, for every platform. Needs uv.
requirements:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.14 --upgrade \
		--no-annotate --custom-compile-command "make requirements" --output-file requirements.txt
