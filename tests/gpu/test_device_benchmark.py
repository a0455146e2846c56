"""The command for GPU checks and timings passes what is right, and fails what is not."""

import sys
import time

import pytest

from benchmarks import datasets, gpu, workloads
from svmcore._device.tables import Frame

ARGUMENTS = ["--data", "missing", "--no-tests", "--workloads"]


@pytest.fixture(autouse=True)
def tiny_workload(monkeypatch):
    X, y = datasets.noisy(100).X[:120], datasets.noisy(100).y[:120]
    tiny = workloads.Workload("tiny", "other", lambda _: datasets.sample(X, y, 80), {"gamma": 0.1})
    monkeypatch.setitem(gpu.GENERATED, "tiny", tiny)


def test_a_sound_device_passes(fake_cupy, capsys):
    assert gpu.main([*ARGUMENTS, "tiny"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "no GPU" in lines[0]
    assert lines[-1].startswith("| tiny |") and lines[-1].endswith("| pass |")
    assert lines[-1].count("|") == lines[-3].count("|")


def test_a_device_that_computes_wrongly_fails(fake_cupy, capsys, monkeypatch):
    monkeypatch.setattr(Frame, "expand", lambda _, rows: 0.9 * rows)
    assert gpu.main([*ARGUMENTS, "tiny"]) == 1
    assert "FAILED: gap, prediction" in capsys.readouterr().out


def test_the_work_is_counted_without_a_gpu(fake_cupy, capsys):
    assert gpu.main([*ARGUMENTS, "tiny", "--count"]) == 0
    header, _, row = (
        line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()
    )
    cells = dict(zip(header, row, strict=True))
    assert int(cells["launches"]) > 11 * int(cells["batches"]) > 0
    assert cells["checks"] == "pass" and not any(name.endswith(" s") for name in header)


def test_missing_data_fails(fake_cupy, capsys):
    assert gpu.main([*ARGUMENTS, "ijcnn1"]) == 1
    assert "FAILED: no missing/ijcnn1.xz" in capsys.readouterr().out


def test_what_finds_no_time_fails(fake_cupy, capsys, monkeypatch):
    monkeypatch.setattr(gpu, "race", lambda *_: time.sleep(600))
    assert gpu.main([*ARGUMENTS, "tiny", "--seconds", "3"]) == 1
    assert gpu.main([*ARGUMENTS, "tiny", "--seconds", "0"]) == 1
    shown = capsys.readouterr().out
    assert "FAILED: TimeoutError" in shown and "FAILED: no time was left" in shown


def test_a_missing_gpu_fails(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert gpu.main([*ARGUMENTS, "tiny"]) == 2
    assert "needs CuPy" in capsys.readouterr().err
