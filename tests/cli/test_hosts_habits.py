"""What differs between systems: paths, open files, pipes, encodings and Ctrl-C."""

import os
import re
import stat
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import svmcore
from svmcore.cli import main

LABELS = ["größer", "小"] * 5
TABLE = "Höhe,größe\r\n" + "".join(f"{n % 2}.{n},{label}\r\n" for n, label in enumerate(LABELS))
SVMCORE = [sys.executable, "-m", "svmcore"]


@pytest.fixture
def trained(command):
    Path("data.csv").write_bytes(TABLE.encode())
    command("train data.csv -o model")


def test_paths_may_have_spaces_and_any_letters(command):
    folder = Path("Документы 2", "my data").resolve()
    folder.mkdir(parents=True)
    data, model, output = folder / "größe.csv", folder / "模型.svm", folder / "out put.txt"
    data.write_bytes(TABLE.encode())
    command("train", data, "-o", model)
    command("predict", model, data, "-o", output)
    assert output.read_text(encoding="utf-8").split() == LABELS
    assert set(folder.iterdir()) == {data, model, output}


def test_output_can_be_thrown_away(trained, command):
    command("train data.csv -o", os.devnull)
    assert "accuracy 100%" in command("predict model data.csv -o", os.devnull).err


def test_a_loaded_model_does_not_hold_its_file(trained, command):
    model = svmcore.load("model")
    command("train data.csv -C 7 -o model")
    assert list(model.predict({"Höhe": [0.1, 1.1]})) == LABELS[:2]


@pytest.mark.parametrize("held", ["open", "read-only"])
def test_a_held_file_is_replaced_or_named(trained, capsys, held):
    output = Path("out.txt")
    output.write_text("old")
    if held == "read-only":
        output.chmod(stat.S_IREAD)
    with output.open() if held == "open" else nullcontext():
        status = main(["predict", "model", "data.csv", "-o", "out.txt"])
    if status:
        assert os.name == "nt"
        assert re.search("error: out.txt: .*read-only, or open", capsys.readouterr().err)
    assert output.read_text(encoding="utf-8").split() == (["old"] if status else LABELS)
    assert sorted(os.listdir()) == ["data.csv", "model", "out.txt"]


@pytest.mark.parametrize("file", ["data.csv", "model"])
@pytest.mark.parametrize("verb", ["predict", "compress -n 2"])
def test_results_do_not_overwrite_their_input(trained, command, verb, file):
    before = Path(file).read_bytes()
    assert "would overwrite" in command(f"{verb} model data.csv -o", file, status=2).err
    assert Path(file).read_bytes() == before


def test_a_narrow_encoding_loses_no_label(trained):
    script = (
        "from svmcore.cli import main\n"
        "assert main(['predict', 'model', '-']) == 0\n"
        "for name in 'train tune predict compress inspect svm-train svm-scale'.split():\n"
        "    assert main([name, '--help']) == 0, name\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=TABLE.encode(),
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.decode().split()[:10] == LABELS
    assert rb"\u5c0f" in done.stderr


def test_a_reader_that_leaves_early_causes_no_message(trained):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*SVMCORE, "inspect", "-"], **pipes) as process:
        process.stdout.close()
        process.stdin.write(Path("model").read_bytes())
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_leaves_the_old_model(trained, command, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    before = Path("model").read_bytes()
    monkeypatch.setattr(os, "fsync", interrupt)
    assert "interrupted" in command("train data.csv -C 7 -o model", status=130).err
    assert Path("model").read_bytes() == before
    assert sorted(os.listdir()) == ["data.csv", "model"]
