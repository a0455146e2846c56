"""The Fisher kernel of a Markov chain. src/cpp/kernel/markov_chain.hpp states its features."""

import dataclasses
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from .. import _core
from .._base import _checks, _data
from .._base._types import Checked, Table
from ._base import Kernel, WeightedRows
from ._program import View
from ._samples import Names
from ._strings import (
    BYTES_PER_ENTRY,
    _OnStrings,
    alphabet_of,
    check_alphabet,
    check_lengths,
    check_room,
)

_MOST_PARAMETERS = 2**24


@dataclass(frozen=True, eq=False)
class Fisher(_OnStrings):
    """score(x)ᵀ I⁻¹ score(z), under a Markov chain fitted to the training strings.

    A score is the gradient of a string's log-likelihood, and I is the Fisher information.

    Parameters
    ----------
    order : int
        The number of letters on which the next one depends.
    positional : bool
        Give each position its own probabilities. The strings must then be equally long.
    pseudocount : float
        Added to the count of every transition.
    alphabet : str, optional
        By default the letters of the training strings. Transitions with any other are left out.
    normalize : bool
        Scale each string's scores to unit length.
    """

    order: int = 1
    _: KW_ONLY
    positional: bool = False
    pseudocount: float = 1.0
    alphabet: str | None = None
    normalize: bool = True
    # The chain: an average string's smoothed transitions, by [position, context and letter].
    _expected: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._set(
            order=_checks.integer("order", self.order, at_least=0),
            positional=_checks.flag("positional", self.positional),
            pseudocount=_checks.number("pseudocount", self.pseudocount, above=0),
            alphabet=check_alphabet(self.alphabet),
            normalize=_checks.flag("normalize", self.normalize),
        )
        if self._expected is None:
            return
        chain = np.array(self._expected, dtype=np.float64)
        chain.flags.writeable = False
        self._set(_expected=chain)
        positions = len(chain) if self.positional else 1
        fits = chain.shape == (positions, self._cells(self.alphabet or "", positions))
        if not (fits and chain.size and np.isfinite(chain).all() and chain.min() > 0):
            raise ValueError("The Markov chain of a Fisher kernel must have positive counts.")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Fisher) or self._parameters() != other._parameters():
            return False
        return np.array_equal(np.asarray(self._expected), np.asarray(other._expected))

    def __hash__(self) -> int:
        return hash(tuple(self._parameters().values()))

    def _cells(self, alphabet: str, positions: int) -> int:
        """The number of parameters at each position."""
        cells: int = len(alphabet) ** min(self.order + 1, 64)
        if cells * positions > _MOST_PARAMETERS:
            raise ValueError(
                f"A Markov chain of order {self.order} on {len(alphabet)} letters has over "
                f"{_MOST_PARAMETERS:,} parameters here. Lower order, or give a smaller alphabet."
            )
        return cells

    def _check(self, X: Checked, name: str, names: Names) -> None:  # noqa: ARG002
        if self.positional:
            length = None if self._expected is None else len(self._expected) + self.order
            check_lengths(list(X), name, length, self)

    def _resolve(self, data: WeightedRows) -> Kernel:
        if self._expected is not None:
            return self
        alphabet, strings = alphabet_of(data, self.alphabet), _data.take_rows(data.X, data.rows)
        transitions = max(map(len, strings)) - self.order
        if transitions < 1:
            raise ValueError(f"{self!r} needs strings of more than {self.order} letters.")
        positions = transitions if self.positional else 0
        cells = self._cells(alphabet, positions or 1)
        counts = _core.MarkovChain(alphabet, self.order, positions).count(strings, data.weights)
        expected = (counts.reshape(-1, cells) + self.pseudocount) / data.weights.sum()
        return dataclasses.replace(self, alphabet=alphabet, _expected=expected)

    def _scores(self, strings: list[str]) -> Table:
        assert self.alphabet is not None and self._expected is not None
        chain, letters = self._expected, len(self.alphabet)
        entries = sum(min(len(text) * letters, chain.size) for text in strings)
        check_room(self, entries * BYTES_PER_ENTRY, "Lower order")
        positions = len(chain) if self.positional else 0
        return _core.MarkovChain(self.alphabet, self.order, positions).scores(strings, chain)

    def _view(self, source: View) -> View:
        if self._expected is None:
            raise ValueError("Fisher has no Markov chain yet.")
        return _Scores(self, source)


@dataclass(frozen=True)
class _Scores(View):
    kernel: Fisher
    source: View

    def table(self, X: Checked, others: Checked) -> Any:  # noqa: ARG002
        return self.kernel._scores(list(self.source.samples(X)))
