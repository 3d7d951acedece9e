# Each target sets up what it needs in .venv. Only Python 3.10+, make and a C++ compiler are assumed.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
NATIVE_SOURCES := $(shell find tfdata_kit/native/cc -type f)
LIBRARY := tfdata_kit/native/libtdk_ops.so

# CSV and LABEL reach the demo through the environment, unexpanded, so that neither make nor a
# shell ever interprets a file's name.
unexport CSV LABEL
export DEMO_CSV := $(value CSV)
export DEMO_LABEL := $(value LABEL)

.PHONY: build demo test lint format protos clean

# In two steps, or make would decide on a rebuild before pip has built the library.
# Python's files are compiled as an installer would: under PYTHONDONTWRITEBYTECODE nothing else does.
build: $(VENV)/installed
	@$(MAKE) --silent $(LIBRARY)
	@$(BIN)/python -m compileall -q tfdata_kit

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".[tensorflow,kafka,dask,s3,plot,privacy,dev]"
	touch $@ $(LIBRARY)

$(LIBRARY): $(NATIVE_SOURCES) setup.py
	$(BIN)/python setup.py --quiet build_ext --inplace --force

demo: build
	@$(BIN)/python examples/demo.py $${DEMO_CSV:+--csv="$$DEMO_CSV"} $${DEMO_LABEL:+--label="$$DEMO_LABEL"}

test: build
	$(BIN)/python -m pytest -n 3 --dist loadfile -m "not slow and not s3"

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(NATIVE_SOURCES) tools/fuzz/*.cc
	$(CXX) -std=c++17 -fsyntax-only -Itfdata_kit/native/cc tools/fuzz/*.cc

format: $(VENV)/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(NATIVE_SOURCES) tools/fuzz/*.cc

# This protoc writes code that loads on protobuf 4 to 7. It needs Python 3.12 or older.
protos:
	$(PYTHON) -m venv build/protoc
	build/protoc/bin/python -m pip install --quiet grpcio-tools==1.62.3
	build/protoc/bin/python -m grpc_tools.protoc -Itfdata_kit/formats/messages=proto \
		--python_out=. --pyi_out=. proto/*.proto

clean:
	rm -rf $(VENV) build *.egg-info tfdata_kit/native/*.so
