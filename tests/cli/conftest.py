from collections import namedtuple

import pytest

from svmcore.cli import main

Result = namedtuple("Result", "status out err")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `svmcore` in this process, in an empty folder. It must succeed unless told otherwise."""
    monkeypatch.chdir(tmp_path)

    def run(line, *words, status=0):
        capsys.readouterr()
        result = Result(main([*line.split(), *map(str, words)]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run
