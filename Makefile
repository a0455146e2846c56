# Every target does its own set-up, in $(VENV) and build/. docs/contributing.md describes them.

PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
EXTRAS := plot,onnx,dask

BIN := $(abspath $(VENV))/bin
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check
PIP := $(BIN)/python $(PIP_INSTALL)
export PATH := $(BIN):$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(JOBS)
ifneq ($(shell command -v ccache),)
export CMAKE_CXX_COMPILER_LAUNCHER ?= ccache
endif

CPP_FILES := $(shell find src/cpp tests/cpp -name '*.[ch]pp' | sort)

.PHONY: demo test test-cpp test-python lint lint-python lint-cpp format docs bench \
        sanitize sanitize-address sanitize-thread sanitize-cuda cross wheel test-wheel test-oldest clean

demo: $(VENV)/.svmcore
	$(BIN)/python examples/demo.py

test: test-cpp test-python

test-cpp: $(VENV)/.svmcore
	$(BIN)/cmake --build build/python
	$(CTEST) build/python

test-python: $(VENV)/.extras $(VENV)/.group-test
	$(BIN)/python -m pytest $(ARGS)

lint: lint-python lint-cpp

lint-python: $(VENV)/.extras $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lint-cpp: $(VENV)/.svmcore $(VENV)/.group-lint
	@echo clang-format; $(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	@echo clang-tidy; $(BIN)/cmake build/python > /dev/null
	@echo $(filter %.cpp,$(CPP_FILES)) | xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy --quiet -p build/python

format: $(VENV)/.group-lint
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CPP_FILES)

docs: $(VENV)/.extras
	$(BIN)/python tools/api_reference.py

bench: $(VENV)/.svmcore $(VENV)/.group-bench
	$(BIN)/python -m benchmarks.race --data "$(DATA)" $(ARGS)

clean:
	rm -rf build dist $(VENV)/.svmcore

# --- Other builds, each in its own folder

CTEST = $(BIN)/ctest --output-on-failure --no-tests=error --parallel $(JOBS) --test-dir
TRIAL = $(abspath build/$@/venv)
IN_TRIAL = env -u PYTHONPATH $(TRIAL)/bin/python
PRINT_PACKAGES := -c "import sysconfig; print(sysconfig.get_path('purelib'))"

sanitize: sanitize-address sanitize-thread sanitize-cuda

sanitize-cuda: $(VENV)/.svmcore
	PYTHONPATH=. $(BIN)/python tests/gpu/check_races.py

sanitize-address: SANITIZERS := address,undefined
sanitize-address: RUNTIME := libasan.so
sanitize-thread: SANITIZERS := thread
sanitize-thread: RUNTIME := libtsan.so

# Python itself is not instrumented: it needs the runtime preloaded, and it leaks by design. Neither
# is OpenBLAS, whose threads would seem to race.
SANITIZED = SVMCORE_SANITIZER=$(@:sanitize-%=%) OPENBLAS_NUM_THREADS=1 \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
  TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1:suppressions=$(CURDIR)/tests/tsan.supp \
  LD_PRELOAD="$$($(CXX) -print-file-name=$(RUNTIME)) $$($(CXX) -print-file-name=libstdc++.so)"

# The environment borrows the packages of $(VENV), but not its editable svmcore. A report ends the
# process, so pytest must not hold back what is written to the descriptors.
sanitize-address sanitize-thread: $(VENV)/.extras $(VENV)/.group-test
	$(BIN)/python -m venv --without-pip $(TRIAL)
	$(BIN)/python $(PRINT_PACKAGES) > "$$($(IN_TRIAL) $(PRINT_PACKAGES))/borrowed.pth"
	$(IN_TRIAL) $(PIP_INSTALL) --no-build-isolation --no-deps --ignore-installed . \
	  -Cbuild-dir=build/$@/cmake -Ccmake.build-type=None -Cinstall.strip=false \
	  -Ccmake.define.CMAKE_CXX_FLAGS=-O1 -Ccmake.define.SVMCORE_CPP_TESTS=ON \
	  -Ccmake.define.SVMCORE_SANITIZE=$(SANITIZERS)
	$(CTEST) build/$@/cmake $(CTEST_ARGS)
	env -u PYTHONPATH $(SANITIZED) $(TRIAL)/bin/python -m pytest --capture=sys $(ARGS)

OTHER := $(if $(filter aarch64 arm64,$(shell uname -m)),x86_64,aarch64)

cross: $(VENV)/.group-build
	@command -v $(OTHER)-linux-gnu-g++ && command -v qemu-$(OTHER) || { \
	  echo "Install Debian's g++-$(subst _,-,$(OTHER))-linux-gnu and qemu-user."; exit 1; }
	$(BIN)/cmake -S . -B build/$(OTHER) -G Ninja -DSVMCORE_PYTHON=OFF -DSVMCORE_CPP_TESTS=ON \
	  -DCMAKE_CXX_FLAGS=-O1 -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=$(OTHER) \
	  -DCMAKE_CXX_COMPILER=$(OTHER)-linux-gnu-g++ \
	  "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-$(OTHER);-L;/usr/$(OTHER)-linux-gnu"
	$(BIN)/cmake --build build/$(OTHER)
	$(CTEST) build/$(OTHER)

# --- The release. Each check installs the wheel in a new environment, out of the checkout's reach.

wheel: $(VENV)/.group-release
	rm -rf dist build/wheel
	$(BIN)/python -m build --outdir build/wheel
	$(BIN)/auditwheel repair --wheel-dir dist build/wheel/*.whl
	mv build/wheel/*.tar.gz dist
	$(BIN)/twine check --strict dist/*
	$(BIN)/python -m venv $(TRIAL)
	@echo "Installing and training with no compiler on the PATH."
	env -u PYTHONPATH PATH=$(TRIAL)/bin python $(PIP_INSTALL) --only-binary :all: dist/*.whl
	env -u PYTHONPATH PATH=$(TRIAL)/bin python tests/release/smoke.py

test-oldest: CONSTRAINTS := --constraint build/oldest.txt
test-oldest: build/oldest.txt
test-wheel test-oldest: wheel
	$(BIN)/python -m venv --clear $(TRIAL)
	$(IN_TRIAL) $(PIP_INSTALL) "pip>=25.1"
	$(IN_TRIAL) $(PIP_INSTALL) --prefer-binary $(CONSTRAINTS) --group test \
	  "$$(ls dist/*.whl)[$(EXTRAS)]"
	$(IN_TRIAL) -m pytest $(ARGS)

build/oldest.txt: pyproject.toml tests/release/oldest_versions.py
	mkdir -p build
	$(PYTHON) tests/release/oldest_versions.py > $@

# --- Set-up. Each step leaves a stamp in the environment, and runs again when its inputs change.

.DELETE_ON_ERROR:
.NOTPARALLEL:  # two pips must not write to one environment; the compilers use all cores anyway

INSTALL = $(PIP) --no-build-isolation -Cbuild-dir=build/python -Cbuild.targets=_core \
  -Ccmake.define.SVMCORE_CPP_TESTS=ON -Ccmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON --editable

$(VENV)/.pip:
	$(PYTHON) -m venv $(VENV)
	$(PIP) "pip>=25.1"
	@touch $@

$(VENV)/.group-%: pyproject.toml $(VENV)/.pip
	$(PIP) --group $*
	@touch $@

$(VENV)/.svmcore: $(VENV)/.group-build CMakeLists.txt $(shell find src/cpp)
	@echo "Compiling svmcore. The first time takes a minute or two."
	$(INSTALL) .
	@touch $@

$(VENV)/.extras: pyproject.toml | $(VENV)/.svmcore
	$(INSTALL) ".[$(EXTRAS)]"
	@touch $@
