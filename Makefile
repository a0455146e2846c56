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
        sanitize sanitize-address sanitize-thread sanitize-cuda cross windows test-windows macos \
        wheel test-wheel test-oldest clean

demo: $(VENV)/.svmcore
	$(BIN)/python examples/demo.py

test: test-cpp test-python

test-cpp: $(VENV)/.svmcore
	$(BIN)/cmake --build build/python
	$(CTEST) build/python

test-python: $(VENV)/.extras $(VENV)/.group-test
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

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

# --- Wheels for other systems, built on Linux against conda-forge's Python for that system

# Later Pythons call a function that Wine 8 lacks.
CROSS_PYTHON := 3.11
CROSS_NUMBER := $(subst .,,$(CROSS_PYTHON))
CROSS_FLAGS ?= -O1
THEIR_PYTHON = $(abspath build/$@/python)

build/windows/python: PLATFORM := win-64
build/macos/python: PLATFORM := osx-arm64
build/windows/python build/macos/python:
	micromamba create --quiet --yes --prefix $(abspath $@) --platform $(PLATFORM) \
	  --override-channels --channel conda-forge --no-pyc python=$(CROSS_PYTHON)

windows: SUFFIX := .cp$(CROSS_NUMBER)-win_amd64.pyd
windows: TAG := win_amd64
windows: DEFINES = ZIG_TARGET=x86_64-windows-gnu CMAKE_SYSTEM_NAME=Windows \
  Python_INCLUDE_DIR=$(THEIR_PYTHON)/include \
  Python_LIBRARY=$(THEIR_PYTHON)/libs/python$(CROSS_NUMBER).lib
macos: SUFFIX := .cpython-$(CROSS_NUMBER)-darwin.so
macos: TAG := macosx_14_0_arm64
macos: DEFINES = ZIG_TARGET=aarch64-macos.14.0 CMAKE_SYSTEM_NAME=Darwin \
  Python_INCLUDE_DIR=$(THEIR_PYTHON)/include/python$(CROSS_PYTHON)

windows macos: %: build/%/python $(VENV)/.group-cross
	rm -f build/$@/*.whl
	env -u CMAKE_CXX_COMPILER_LAUNCHER SETUPTOOLS_EXT_SUFFIX=$(SUFFIX) $(BIN)/python -m pip wheel . \
	  --quiet --no-build-isolation --no-deps --wheel-dir build/$@ -Cbuild-dir=build/$@/cmake \
	  -Cwheel.tags=cp$(CROSS_NUMBER)-cp$(CROSS_NUMBER)-$(TAG) -Cinstall.strip=false \
	  -Ccmake.toolchain-file=$(CURDIR)/tools/zig.cmake -Ccmake.python-hints=false \
	  "-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=$(CROSS_FLAGS) -DNDEBUG" \
	  $(addprefix -Ccmake.define.,$(DEFINES) Python_EXECUTABLE=$(BIN)/python \
	    PYBIND11_USE_CROSSCOMPILING=ON)

# Wine's own C library lacks functions that NumPy calls, so the one beside Python goes first.
WINE = env -u PYTHONPATH WINEPREFIX=$(abspath build/windows/wine) WINEDEBUG=-all \
  WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=" wine
WINE_PACKAGES := build/windows/python/Lib/site-packages

# Under Wine, Python cannot start if its output is a file, so it goes through a pipe.
test-windows: SHELL := bash -o pipefail
test-windows: windows
	@command -v wine || { echo "Install Debian's wine and wine64."; exit 1; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --python-version $(CROSS_PYTHON) \
	  --python-platform x86_64-pc-windows-msvc --only-binary :all: --target $(WINE_PACKAGES) \
	  --reinstall-package svmcore --group test-portable build/windows/*.whl
	objdump -p $(WINE_PACKAGES)/svmcore/_core.*.pyd | grep "DLL Name" > build/windows/dlls.txt
	! grep -viE ": (python$(CROSS_NUMBER)|kernel32|api-ms-win-.*)\.dll" build/windows/dlls.txt
	$(WINE) winecfg -v win10
	$(WINE) build/windows/python/python.exe -m pytest @tests/release/portable.txt $(ARGS) \
	  < /dev/null 2>&1 | cat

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
