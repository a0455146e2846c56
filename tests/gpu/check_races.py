"""Runs every CUDA kernel on real threads, under ThreadSanitizer. It is `make sanitize-cuda`.

The results must have the bits that threads give which take turns, and a planted race must be found.
"""

import hashlib
import os
import re
import subprocess
import sys
import warnings

import numpy as np

import svmcore
from benchmarks.host_cuda import host_cupy
from svmcore._device import Device, sources
from svmcore._device.formula import Formula
from svmcore._engines.gpu.rows import DeviceRows

RACE_FOUND = 66  # the sanitizer's exit status


def digest_of_all_kernels():
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    y = X[:, 0] + 0.1 * rng.normal(size=len(X))
    device, launched, states = Device(), set(), []
    device.tile_size, device.blocks = 64, 2
    launch, run_round = device.launch, DeviceRows.run_round
    device.launch = lambda source, name, *rest: (launched.add(name), launch(source, name, *rest))
    DeviceRows.run_round = lambda self, *order: (run_round(self, *order), states.append(self.state))

    # From near the optimum, the first round already shrinks.
    options = {"gamma": 30.0, "precision": "float32", "n_jobs": 1}
    near = svmcore.train(X, y > 0.5, tol=0.2, **options)
    warnings.simplefilter("ignore")  # that it is stopped
    model = svmcore.train(X, y > 0.5, device=device, warm_start=near, max_iter=12, **options)
    many = svmcore.train(X[:40], np.digitize(y[:40], [0.3, 0.6]), n_jobs=1)
    values = [m.decision_function(X[:70], device=device) for m in (model, many)]

    formula = sources.formula_source(Formula(model.kernel._program()), "float32")
    assert launched == set(
        re.findall(r"KERNEL (\w+)\(", formula + sources.solver_source("float32"))
    )
    assert any(s["departures"] > 0 and s["tiles"] > 1 and s["moved"] > 2 for s in states), states
    return hashlib.sha256(b"".join(a.tobytes() for a in [model.dual_coef, *values])).hexdigest()


def run_planted_race():
    source = "#define KERNEL static void\n"
    source += "KERNEL race(int* out) { __shared__ int last; last = threadIdx.x; *out = last; }"
    device = Device()
    device.launch(source, "race", (1, 1), device.empty(1, np.int32))


def sanitized(part):
    runtime = subprocess.check_output(["c++", "-print-file-name=libtsan.so"], text=True).strip()
    settings = {
        "LD_PRELOAD": runtime,
        "TSAN_OPTIONS": "halt_on_error=1",
        "HOST_CUDA_FLAGS": "-O1 -g -fsanitize=thread",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, __file__, part]
    return subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, check=False
    )


if __name__ == "__main__":
    sys.modules["cupy"] = host_cupy(real_threads=len(sys.argv) > 1)
    if len(sys.argv) > 1:
        print(run_planted_race() if sys.argv[1] == "race" else digest_of_all_kernels())
        sys.exit()
    expected, planted = digest_of_all_kernels(), sanitized("race")
    assert planted.returncode == RACE_FOUND and "data race" in planted.stderr, planted.stderr
    found = sanitized("kernels")
    assert found.returncode == 0, found.stderr
    assert found.stdout.strip() == expected
    print("Every kernel ran without a race, and the planted race was found.")
