"""Kernels that count the words which two strings share. src/cpp/kernel/substrings.hpp has more."""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from .. import _core
from .._base import _checks, _resources
from .._base._advice import Advice
from .._base._types import Checked
from ._base import Kernel, WeightedRows
from ._external import Calls
from ._program import Program, View
from ._samples import Names, Reads

# A feature's entry in the table, the solver's copies of it, and its share of the vocabulary.
BYTES_PER_ENTRY = 48
_BYTES_PER_WORD = 64
_SURELY_AVAILABLE = 2**26
_MOST_NEIGHBOURS = 10**6
# Features of more bytes than these are done without, unless comparing all pairs of Mismatch's
# windows would take so many times as long. A feature costs as much as so many tests of a pair.
_SMALL_FEATURES = 2**26
_SLOWER_FOR_ROOM = 4
_TESTS_PER_FEATURE = 3000
_LONGEST_IN_PAIRS = 249  # see MismatchPairs::kLimit


def check_room(kernel: Kernel, needed: float, remedy: str) -> None:
    if needed > _SURELY_AVAILABLE and needed > (free := _resources.available_memory()):
        raise ValueError(
            f"The features of {kernel!r} on these strings need about {needed / 1e9:.3g} GB, but "
            f"{free / 1e9:.3g} GB are available. {remedy}, or use fewer or shorter strings."
        )


def check_lengths(X: list[str], name: str, length: int | None, kernel: Kernel) -> None:
    wanted = len(X[0]) if length is None else length
    for row, text in enumerate(X):
        if len(text) != wanted:
            raise ValueError(
                f"{kernel!r} needs strings of equal length, but row {row} of {name} has "
                f"{len(text)} letters where {'row 0 has' if length is None else 'it expects'} "
                f"{wanted}."
            )


def check_alphabet(alphabet: object) -> str | None:
    if alphabet is None:
        return None
    if not isinstance(alphabet, str) or not alphabet:
        raise _checks.refuse("alphabet", "None or a str of letters", alphabet)
    return "".join(sorted(set(alphabet)))


def alphabet_of(data: WeightedRows, given: str | None) -> str:
    found = set().union(*(data.X[row] for row in data.rows.tolist()))
    if not found:
        raise ValueError("All the strings are empty, so they have no alphabet.")
    if given is not None and found.isdisjoint(given):
        raise ValueError(f"No string has a letter of the alphabet {given!r}. Case matters.")
    return given or "".join(sorted(found))


def question_letters(strings: list[str], known: set[str]) -> None:
    """Warn of strings in which a model knows nothing but, perhaps, spaces, gaps and digits."""

    def is_foreign(text: str) -> bool:
        if any(map(str.isalpha, text)):
            return not any(letter in known and letter.isalpha() for letter in text)
        return bool(text) and known.isdisjoint(text)

    if foreign := [row for row, text in enumerate(strings) if is_foreign(text)]:
        Advice(
            f"{len(foreign)} of the {len(strings)} strings share no letter with the training "
            f"strings that the model keeps, whose letters are {''.join(sorted(known))!r:.60}. "
            f"The first is row {foreign[0]}, {strings[foreign[0]]!r:.60}. Case matters."
        ).warn()


class _OnStrings(Kernel):
    """The dot product of explicit features."""

    normalize: bool

    @property
    def _known_positive(self) -> bool:
        return True

    @property
    def _reads(self) -> Reads:
        return Reads.STRINGS

    def _texts(self, X: Checked) -> Iterator[list[str]]:
        yield list(X)

    @abstractmethod
    def _view(self, source: View) -> View: ...

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", self._view(view), "product")
        if self.normalize:
            program.apply("normalize")


class _OnWords(_OnStrings):
    @property
    @abstractmethod
    def _rule(self) -> tuple[str, int, int, str]:
        """The fields of SubstringRule."""

    @abstractmethod
    def _check_size(self, strings: list[str]) -> None:
        """Refuse strings whose features would not fit in memory."""

    def _view(self, source: View) -> View:
        return _Words(self._rule, source, self)


class _InPairsIfLarge(_OnWords):
    """Where the features would be large, it compares each pair of strings instead."""

    _pairwise: bool | None

    @abstractmethod
    def _pairs(self) -> _core.MismatchPairs | _core.AlignedPairs: ...

    def _emit(self, program: Program, view: View) -> None:
        if self._pairwise:
            program.push("similarity", Calls(self._block, view), "callback")
        else:
            super()._emit(program, view)

    def _block(self, A: Checked, B: Checked) -> np.ndarray:
        pairs, sides = self._pairs(), (list(A), list(B))
        values = pairs.block(*sides)
        if self.normalize:
            norms = np.sqrt(np.outer(*map(pairs.diagonal, sides)))
            values /= np.where(norms > 0, norms, np.inf)
        return values


@dataclass(frozen=True)
class _Words(View):
    rule: tuple[str, int, int, str]
    source: View
    kernel: _OnWords = field(compare=False)
    # The last `others` and their words: a model numbers those of its support vectors only once.
    _known: list[Any] = field(default_factory=lambda: [(None, None)], compare=False, repr=False)

    def _strings(self, X: Checked) -> list[str]:
        strings = list(self.source.samples(X))
        self.kernel._check_size(strings)
        return strings

    def table(self, X: Checked, others: Checked) -> Any:
        references, vocabulary = self._known[0]
        if references is not others:
            vocabulary = _core.Vocabulary(self._strings(others), *self.rule)
            self._known[0] = others, vocabulary
        return vocabulary.features(self._strings(X))


def _bytes_for_words(strings: list[str], k: int, neighbours: int, letters: int) -> float:
    """An upper estimate, from the windows of each string and from the words that can exist."""
    possible = letters ** min(k, 64)
    counts = [max(len(text) - k + 1, 0) * neighbours for text in strings]
    entries = sum(min(count, possible) for count in counts)
    return entries * BYTES_PER_ENTRY + min(entries * k // 2, 2 * possible) * _BYTES_PER_WORD


@dataclass(frozen=True)
class Spectrum(_OnWords):
    """Σ count(word in x) · count(word in z), over all words of `k` letters.

    Parameters
    ----------
    k : int
        The length of the words. A shorter string has none, and gives 0.
    normalize : bool
        Scale each string's features to unit length, so that k(x, x) is 1.
    """

    k: int = 3
    _: KW_ONLY
    normalize: bool = True

    def __post_init__(self) -> None:
        self._set(
            k=_checks.integer("k", self.k, at_least=1),
            normalize=_checks.flag("normalize", self.normalize),
        )

    @property
    def _rule(self) -> tuple[str, int, int, str]:
        return "spectrum", self.k, 0, ""

    def _check_size(self, strings: list[str]) -> None:
        letters = len(set().union(*strings))
        check_room(self, _bytes_for_words(strings, self.k, 1, letters), "Lower k")


@dataclass(frozen=True)
class Mismatch(_InPairsIfLarge):
    """`Spectrum`, but a word counts wherever it occurs with at most `m` letters changed.

    Parameters
    ----------
    k : int
        The length of the words.
    m : int
        The most letters that may differ. It is less than `k`.
    alphabet : str, optional
        The letters that words are made of; by default those of the training strings. Any other
        letter is a mismatch, so "ACGT" treats an N in DNA as unknown.
    normalize : bool
        Scale each string's features to unit length, so that k(x, x) is 1.
    """

    k: int = 5
    m: int = 1
    _: KW_ONLY
    alphabet: str | None = None
    normalize: bool = True
    _pairwise: bool | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        self._set(
            k=_checks.integer("k", self.k, at_least=1),
            m=_checks.integer("m", self.m, at_least=0),
            alphabet=check_alphabet(self.alphabet),
            normalize=_checks.flag("normalize", self.normalize),
        )
        if self.m >= self.k:
            raise _checks.refuse("m", f"less than k={self.k}", self.m)
        self._neighbours()

    def _neighbours(self) -> int:
        """The number of words within m changes of a word."""
        changes, count = len(self.alphabet or "") - 1, 1
        for changed in range(1, self.m + 1 if changes > 0 else 0):
            count += math.comb(self.k, changed) * changes**changed
            if count > _MOST_NEIGHBOURS:
                raise ValueError(
                    f"Mismatch(k={self.k}, m={self.m}) on {changes + 1} letters would count over "
                    f"{_MOST_NEIGHBOURS:,} words at each position. Lower m or k."
                )
        return count

    def _resolve(self, data: WeightedRows) -> Kernel:
        resolved = self.replace(alphabet=alphabet_of(data, self.alphabet))
        strings = [data.X[row] for row in data.rows.tolist()]
        return dataclasses.replace(resolved, _pairwise=resolved._suits_pairs(strings) or None)

    def _suits_pairs(self, strings: list[str]) -> bool:
        neighbours, letters = self._neighbours(), len(self.alphabet or "")
        tests = sum(map(len, strings)) * 2 * (self.m + 1)  # for each window
        return (
            max(self.k, letters) <= _LONGEST_IN_PAIRS
            and _bytes_for_words(strings, self.k, neighbours, letters) > _SMALL_FEATURES
            and tests <= _SLOWER_FOR_ROOM * _TESTS_PER_FEATURE * neighbours
        )

    def _pairs(self) -> _core.MismatchPairs:
        return _core.MismatchPairs(*self._rule[1:])

    @property
    def _rule(self) -> tuple[str, int, int, str]:
        if self.alphabet is None:
            raise ValueError("Mismatch has no alphabet yet.")
        return "mismatch", self.k, self.m, self.alphabet

    def _check_size(self, strings: list[str]) -> None:
        needed = _bytes_for_words(strings, self.k, self._neighbours(), len(self.alphabet or ""))
        check_room(self, needed, "Lower m or k")


@dataclass(frozen=True)
class WeightedDegree(_InPairsIfLarge):
    """Σ β(d) · (positions at which x and z have the same d letters), for d from 1 to `degree`.

    β(d) = 2 (degree - d + 1) / (degree (degree + 1)). The strings must be aligned, and equally
    long.

    Parameters
    ----------
    degree : int
        The longest run of letters that counts. 1 gives the dot product of the one-hot codes.
    normalize : bool
        Scale each string's features to unit length, so that k(x, x) is 1.
    """

    degree: int = 3
    _: KW_ONLY
    normalize: bool = False
    _length: int | None = field(default=None, repr=False)
    _pairwise: bool | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        self._set(
            degree=_checks.integer("degree", self.degree, at_least=1),
            normalize=_checks.flag("normalize", self.normalize),
        )

    def _check(self, X: Checked, name: str, names: Names) -> None:  # noqa: ARG002
        check_lengths(list(X), name, self._length, self)

    def _resolve(self, data: WeightedRows) -> Kernel:
        is_large = self._bytes([data.X[row] for row in data.rows.tolist()]) > _SMALL_FEATURES
        return dataclasses.replace(self, _length=len(data.X[0]), _pairwise=is_large or None)

    def _pairs(self) -> _core.AlignedPairs:
        return _core.AlignedPairs(self.degree)

    @property
    def _rule(self) -> tuple[str, int, int, str]:
        return "weighted_degree", self.degree, 0, ""

    def _bytes(self, strings: list[str]) -> int:
        letters, length = len(set().union(*strings)), len(strings[0]) if strings else 0
        depths = range(1, min(self.degree, length) + 1)
        entries = len(strings) * sum(length - d + 1 for d in depths)
        words = sum((length - d + 1) * min(len(strings), letters ** min(d, 64)) for d in depths)
        return entries * BYTES_PER_ENTRY + words * _BYTES_PER_WORD

    def _check_size(self, strings: list[str]) -> None:
        check_room(self, self._bytes(strings), "Lower degree")
