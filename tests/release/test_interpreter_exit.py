"""A program may end while a daemon thread is in the middle of a fit."""

import subprocess
import sys

import pytest

PROGRAM = """
import sys, threading, time
import numpy as np
import svmcore

class SlowToFree:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # so that the fit wants the GIL during the shutdown

random = np.random.default_rng(0)
X, y = random.normal(size=(20_000, 20)), random.integers(2, size=20_000)
fit = threading.Thread(
    target=svmcore.train, args=(X, y), kwargs=dict(C=1e4, n_jobs=2, {options}), daemon=True
)
fit.start()
time.sleep(0.3)
print(fit.is_alive())
sys.slow_to_free = SlowToFree()
"""


@pytest.mark.parametrize(
    "options",
    ["", "callback=lambda progress: time.sleep(0.01)", "kernel=lambda A, B: (A @ B.T + 1) ** 3"],
    ids=["plain", "callback", "python-kernel"],
)
def test_the_program_ends_cleanly(options):
    command = [sys.executable, "-c", PROGRAM.format(options=options)]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "True\n", "")
