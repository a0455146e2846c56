#!/bin/sh
# Builds svmcore in build/gpu, and runs `python -m benchmarks.gpu` on it with these arguments.
# It installs nothing and needs no network. docs/contributing.md lists what the host must have.
set -eu
cd "$(dirname "$0")/.."
python=$(command -v "${PYTHON:-python3}")
began=$(date +%s)

cmake -S . -B build/gpu/cmake -G Ninja -DCMAKE_BUILD_TYPE=Release -DPython_EXECUTABLE="$python" \
  -Dpybind11_DIR="$("$python" -m pybind11 --cmakedir)" --log-level=WARNING
cmake --build build/gpu/cmake --target _core -- --quiet
rm -rf build/gpu/site
mkdir build/gpu/site
cp -R python/svmcore build/gpu/site
rm -f build/gpu/site/svmcore/_core*.so
cmake --install build/gpu/cmake --prefix build/gpu/site
spent=$(($(date +%s) - began))
echo "Built in $spent s."

# Nine minutes in all, so that the last workload ends within ten.
export PYTHONPATH="$PWD/build/gpu/site${PYTHONPATH:+:$PYTHONPATH}" PYTHONUNBUFFERED=1
exec "$python" -m benchmarks.gpu --seconds $((540 - spent)) "$@"
