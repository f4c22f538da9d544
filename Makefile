PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PROTOC := .tools/protoc/bin/python -m grpc_tools.protoc -Iprotos protos/streampca/v1/pca.proto
BUILD_REQUIREMENTS := import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")

.PHONY: run test test-packaging test-node test-compose lint proto proto-check constraints bench faults

run: .venv/runtime
	$(BIN)/streampca-server $(ARGS)

test: .venv/development
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-packaging: .venv/development .tools/uv/installed
	$(BIN)/pytest tests/packaging/test_installs.py $(ARGS)

test-node: .venv/development
	$(BIN)/pytest tests/packaging/test_node.py $(ARGS)

test-compose:
	tests/integration/compose.sh

lint: .venv/development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/windows client
	$(BIN)/lint-imports

proto: .tools/protoc/installed
	$(PROTOC) --python_out=client --pyi_out=client --grpc_python_out=client

proto-check: .venv/development .tools/protoc/installed
	$(BIN)/buf lint protos
	$(BIN)/buf format --diff --exit-code protos
	rm -rf build/stubs && mkdir -p build/stubs
	$(PROTOC) --python_out=build/stubs --pyi_out=build/stubs --grpc_python_out=build/stubs
	diff -r -x __init__.py -x __pycache__ build/stubs/streampca/v1 client/streampca/v1

# Pins for every supported Python and system. Existing ones stay, unless ARGS=--upgrade.
constraints: .tools/uv/installed
	.tools/uv/bin/python -c '$(BUILD_REQUIREMENTS)' | .tools/uv/bin/uv pip compile --quiet \
		pyproject.toml - --all-extras --group dev --universal --python-version 3.11 \
		--no-annotate --custom-compile-command 'make constraints' -o constraints.txt $(ARGS)

bench: .venv/development
	$(BIN)/python -m benchmarks $(ARGS)

faults: .venv/development
	$(BIN)/python -m faults $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "streampca needs Python 3.11 or newer; name one with PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) pip
	$(INSTALL) --build-constraint constraints.txt --editable .
	touch $@

.venv/development: .venv/runtime
	$(INSTALL) --build-constraint constraints.txt --editable '.[all]' --group dev
	touch $@

.tools/protoc/installed: protos/requirements.txt
	$(PYTHON) -m venv .tools/protoc
	.tools/protoc/bin/pip install --quiet -r $<
	touch $@

.tools/uv/installed:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv
	touch $@
