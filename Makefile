PYTHON ?= python3
BIN := .venv/bin
PROTOC := .tools/protoc/bin/python -m grpc_tools.protoc -Iprotos protos/streampca/v1/pca.proto

.PHONY: run test lint proto proto-check bench

run: .venv/runtime
	$(BIN)/streampca-server $(ARGS)

test: .venv/development
	$(BIN)/pytest $(ARGS)

lint: .venv/development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

proto: .tools/protoc/installed
	$(PROTOC) --python_out=client --pyi_out=client --grpc_python_out=client

proto-check: .venv/development .tools/protoc/installed
	$(BIN)/buf lint protos
	$(BIN)/buf format --diff --exit-code protos
	rm -rf build/stubs && mkdir -p build/stubs
	$(PROTOC) --python_out=build/stubs --pyi_out=build/stubs --grpc_python_out=build/stubs
	diff -r -x __init__.py -x __pycache__ build/stubs/streampca/v1 client/streampca/v1

bench: .venv/development
	$(BIN)/python -m benchmarks $(ARGS)

.venv/runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

# pip reads dependency groups from 25.1 on.
.venv/development: .venv/runtime
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet -c constraints.txt --group dev
	touch $@

.tools/protoc/installed: protos/requirements.txt
	$(PYTHON) -m venv .tools/protoc
	.tools/protoc/bin/pip install --quiet -r $<
	touch $@
