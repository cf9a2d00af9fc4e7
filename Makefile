# Every target makes its own environment in .venv, and needs only Python 3.11+ and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -n 2
FIRMWARE_PACKAGES := gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm

.PHONY: help demo docs test lint test-corpus test-differential test-fuzz test-install test-firmware \
	test-quantizing test-executorch bench bench-onnx bench-evaluate bench-firmware bench-scaling

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-18s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/npuc.stamp ## Compile and verify a small CNN
	$(BIN)/python examples/demo_cnn.py build/demo_cnn.tflite
	$(BIN)/npuc compile build/demo_cnn.tflite -t ethos-u55-128 -o build --emit tflite,html
	$(BIN)/npuc verify build/demo_cnn.tflite build/demo_cnn_npuc.tflite

test: $(VENV)/test.stamp $(VENV)/tosa.stamp ## Run the tests
	$(PYTEST)

docs: $(VENV)/npuc.stamp ## Generate the table of supported operators
	$(BIN)/python -m npuc_ethosu.support.manual > docs/operators.md

lint: $(VENV)/lint.stamp ## Check style, types and import rules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-corpus: $(VENV)/test.stamp $(VENV)/tosa.stamp ## Compile and verify every model in ../shared
	$(PYTEST) -m corpus

test-differential: $(VENV)/test.stamp $(VENV)/tosa.stamp ## Compare thousands of generated models with TFLite Micro
	$(PYTEST) -m long -k "not (fuzz or damage)"

test-fuzz: $(VENV)/test.stamp ## Feed tens of thousands of damaged files to the parsers
	$(PYTEST) -m long -k "fuzz or damage"

test-install: $(VENV)/test.stamp ## Install from a wheel and from git into clean environments
	$(PYTEST) -m install

test-quantizing: $(VENV)/test.stamp ## Run the recipes for float models, each in a new environment
	$(BIN)/pytest -m "" tests/system/test_quantizing.py

test-firmware: $(VENV)/test.stamp $(VENV)/tosa.stamp firmware-tools ## Run the generated C on an emulated Cortex-M55
	$(PYTEST) -m firmware

test-executorch: $(VENV)/executorch.stamp ## Export through the real ExecuTorch (1.4 GB to install)
	$(VENV)/executorch/bin/python tests/exported/export.py

bench: $(VENV)/test.stamp ## Measure npuc beside Vela on the models in ../shared
	$(BIN)/python -m compileall -q npuc plugins # as pip did for Vela
	$(BIN)/python benchmarks/compare.py

bench-firmware: $(VENV)/test.stamp firmware-tools ## Measure the generated C
	$(BIN)/python benchmarks/firmware.py

bench-onnx: $(VENV)/test.stamp ## Time the ONNX twins in ../shared beside their TFLite originals
	$(BIN)/python benchmarks/onnx_twins.py

bench-evaluate: $(VENV)/npuc.stamp ## Time `npuc evaluate` beside a plain loop, on a model in ../shared
	$(BIN)/python benchmarks/evaluation.py

bench-scaling: $(VENV)/npuc.stamp ## Measure compiles of 1,000 and 10,000 operators
	$(BIN)/python benchmarks/scaling.py

.PHONY: firmware-tools
firmware-tools:
	@if command -v arm-none-eabi-gcc >/dev/null && command -v qemu-system-arm >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update && apt-get install -y --no-install-recommends $(FIRMWARE_PACKAGES); \
	else \
		echo "This needs Arm's gcc and QEMU: sudo apt-get install $(FIRMWARE_PACKAGES)" >&2; exit 1; \
	fi

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"npuc needs Python 3.11 or later; try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# An editable install holds a copy of configs/, so a change there installs again.
$(VENV)/npuc.stamp: pyproject.toml $(wildcard configs/*.yaml) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/test.stamp $(VENV)/lint.stamp: $(VENV)/%.stamp: $(VENV)/npuc.stamp
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

# The TOSA reference model pins an older numpy than npuc's, so it has an environment of its own.
$(VENV)/tosa.stamp: | $(BIN)/pip
	$(PYTHON) -m venv $(VENV)/tosa
	$(VENV)/tosa/bin/pip install --quiet --disable-pip-version-check tosa-tools==2026.11.0
	@touch $@

# npuc comes last, as it needs a newer numpy and Vela than ExecuTorch's extra pins.
$(VENV)/executorch.stamp: pyproject.toml $(wildcard configs/*.yaml) | $(BIN)/pip
	$(PYTHON) -m venv $(VENV)/executorch
	$(VENV)/executorch/bin/pip install --quiet torch==2.13.0 "executorch[ethos-u]==1.4.1"
	$(VENV)/executorch/bin/pip install --quiet --no-warn-conflicts --editable .
	@touch $@
