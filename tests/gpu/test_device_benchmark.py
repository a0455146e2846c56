"""The command for GPU checks and timings passes what is right, and fails what is not."""

import sys

import pytest

from benchmarks import datasets, gpu, workloads
from svmcore._device import Device

ARGUMENTS = ["--data", "missing", "--no-tests", "--workloads"]


@pytest.fixture(autouse=True)
def tiny_workload(monkeypatch):
    X, y = datasets.noisy(100).X, datasets.noisy(100).y
    tiny = workloads.Workload("tiny", "other", lambda _: datasets.sample(X, y, 80), {"gamma": 0.1})
    monkeypatch.setitem(workloads.WORKLOADS, "tiny", tiny)


def test_a_sound_device_passes(capsys):
    assert gpu.main([*ARGUMENTS, "tiny", "--on-host"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "no GPU" in lines[0]
    assert lines[-1].startswith("| tiny |") and lines[-1].endswith("| pass |")
    assert lines[-1].count("|") == lines[-3].count("|")


def test_a_device_that_computes_wrongly_fails(capsys, monkeypatch):
    monkeypatch.setattr(Device, "products", lambda self, a, b: 0.9 * (a.T @ b))
    assert gpu.main([*ARGUMENTS, "tiny", "--on-host"]) == 1
    assert "FAILED: gap, prediction" in capsys.readouterr().out


def test_missing_data_fails(capsys):
    assert gpu.main([*ARGUMENTS, "ijcnn1", "--on-host"]) == 1
    assert "FAILED: no missing/ijcnn1.xz" in capsys.readouterr().out


def test_a_missing_gpu_fails(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert gpu.main([*ARGUMENTS, "tiny"]) == 2
    assert "needs CuPy" in capsys.readouterr().err
