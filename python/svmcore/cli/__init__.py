"""The `svmcore` command. See docs/files.md."""

import os
import sys
import warnings
from collections.abc import Sequence

from .._base._advice import redirected_advice
from .._version import __version__
from . import _compress, _inspect, _libsvm_predict, _libsvm_scale, _libsvm_train, _predict, _train
from ._console import Parser, UsageError, complain, warn

__all__ = ["main"]

_COMPATIBLE = {
    "svm-train": _libsvm_train.run,
    "svm-predict": _libsvm_predict.run,
    "svm-scale": _libsvm_scale.run,
}


def _parser() -> Parser:
    parser = Parser(prog="svmcore", description="Fast, exact support vector machines.")
    parser.add_argument("--version", action="version", version=f"svmcore {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, purpose, describe in (
        ("train", "train a model on a table or a LIBSVM file", _train.describe_train),
        ("predict", "apply a model to a file, and score it on its labels", _predict.describe),
        ("tune", "choose C and gamma by cross-validation, and train", _train.describe_tune),
        ("compress", "fit a model with fewer vectors to a model's answers", _compress.describe),
        ("inspect", "say what a model file holds", _inspect.describe),
    ):
        command = commands.add_parser(name, help=purpose, description=f"{name}: {purpose}.")
        describe(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
    for name in _COMPATIBLE:
        commands.add_parser(name, help=f"LIBSVM's {name}, with its flags and files")
    return parser


def _run(words: Sequence[str]) -> None:
    if words and words[0] in _COMPATIBLE:  # flags such as -w-1 are beyond argparse
        _COMPATIBLE[words[0]](words[1:])
    else:
        arguments = _parser().parse_args(words)
        arguments.run(arguments)
    sys.stdout.flush()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command.

    Parameters
    ----------
    argv : list of str, optional
        The words after `svmcore`; by default those of this process.

    Returns
    -------
    int
        The exit status: 0, 1 for a fault, or 2 for wrong usage.
    """
    try:
        with warnings.catch_warnings(), redirected_advice(warn):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            _run(sys.argv[1:] if argv is None else argv)
    except SystemExit as finished:  # after --help
        return int(finished.code or 0)
    except KeyboardInterrupt:
        complain("interrupted")
        return 130
    except BrokenPipeError:
        # The reader has all that it wants. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        complain("there is not enough memory")
    except (ArithmeticError, ImportError, TypeError, ValueError) as error:
        complain(str(error))
        return 2 if isinstance(error, UsageError) else 1
    else:
        return 0
    return 1
