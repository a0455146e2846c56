"""How a model's decision functions share out the classes, and how their values combine.

A scheme lists the parts of each function: which classes it is trained on, and with what target.
That list is all that the engines and the core know of it. A training row has a dual coefficient in
every function that its class takes part in. These lie in a table [slot, row].
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from .. import _core
from .._base._forking import cached_property
from .._base._types import Booleans, Floats, Integers
from .coupling import couple, logistic
from .tasks import Task

_MOST_KEPT_CLASSES = 64  # the tables of larger schemes are not kept from one fit to the next


class Part(NamedTuple):
    """Adjacent classes in one function. See src/cpp/base/scheme.hpp."""

    function: int
    first_class: int
    end_class: int
    slot: int  # of their coefficients
    sign: int  # their target; with 0 each row has its own


def part_table(*columns: Integers | int) -> Integers:
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


@dataclass(frozen=True)
class Scheme(ABC):
    classes: int  # 1 for a task without any

    name: ClassVar[str | None]  # as in `Model.multiclass`; model files store it
    unit: ClassVar[str] = "class"  # what there is one function for
    most_classes: ClassVar[int] = 2**16
    needs_only_signs: ClassVar[bool] = True  # whether `winners` looks at no more of the values
    votes: ClassVar[bool] = False  # whether each function is a pair, and the most wins decide
    is_softmax: ClassVar[bool] = False  # whether the functions are fitted as one, and are logits
    has_outputs: ClassVar[bool] = False  # whether each function answers by itself; see outputs.py

    @property
    @abstractmethod
    def functions(self) -> int: ...

    @property
    @abstractmethod
    def slots(self) -> int: ...

    @property
    def has_columns(self) -> bool:
        """Whether callers get the functions' values as a table, and not as one number a row."""
        return self.functions > 1

    @property
    def quantiles(self) -> tuple[float, ...]:
        """By function, if they are fitted to quantiles."""
        return ()

    @abstractmethod
    def _parts(self) -> Integers:
        """The fields of each Part along the last axis, in the order of functions and classes."""

    @cached_property
    def parts(self) -> Integers:
        parts = self._parts().reshape(-1, len(Part._fields))
        return np.asarray(parts[parts[:, 1] < parts[:, 2]], np.int64)

    def parts_by_function(self) -> list[list[Part]]:
        found: list[list[Part]] = [[] for _ in range(self.functions)]
        for part in map(Part._make, self.parts.tolist()):
            found[part.function].append(part)
        return found

    def _by_slot_and_class(self, field: str) -> Integers:
        columns = dict(zip(Part._fields, self.parts.T, strict=True))
        order = np.lexsort((columns["first_class"], columns["slot"]))
        widths = columns["end_class"] - columns["first_class"]
        table = np.repeat(columns[field][order], widths[order]).reshape(self.slots, self.classes)
        table.flags.writeable = False
        return table

    @cached_property
    def function_in_slot(self) -> Integers:
        """[slot, class]: the function that this coefficient belongs to."""
        return self._by_slot_and_class("function")

    @cached_property
    def signs(self) -> Integers:
        """[slot, class]: the class's target in that function."""
        return self._by_slot_and_class("sign")

    @abstractmethod
    def class_scores(self, values: Floats) -> Floats:
        """[sample, class] from [sample, function]: the greater, the likelier."""

    def winners(self, values: Floats) -> Integers:
        return np.asarray(self.class_scores(values).argmax(axis=1))

    def shown(self, values: Floats) -> Floats:
        """[sample, function], in the shape that callers get."""
        return values if self.has_columns else values[:, 0]

    def numbers(self, values: Floats) -> Floats:
        """A regression's predictions."""
        return self.shown(values)

    @abstractmethod
    def probabilities(self, log_odds: Floats, present: Booleans) -> Floats:
        """[sample, class] from [sample, function]. At least two classes are `present`."""

    @abstractmethod
    def titles(self, labels: Sequence[str]) -> list[str]:
        """What each function decides, in words."""

    def has_lost(self, wins: Integers) -> Booleans:
        """Whether a class that wins this many of its own functions loses, whatever the rest say."""
        return np.zeros(wins.shape, bool)

    def contrast(self, own: int, rival: int) -> Floats:
        """The factors of the functions in the sum that is positive where `own` beats `rival`."""
        factors = np.zeros((2, self.functions))
        for row, code in zip(factors, (own, rival), strict=True):
            row[self.function_in_slot[:, code]] = self.signs[:, code]
        return np.where(factors[0] == -factors[1], factors[0], 0)

    @property
    def boundaries(self) -> "Scheme":
        """The scheme whose functions are zero on the boundaries between the classes."""
        return self

    def boundary_values(self, values: Floats) -> Floats:
        """Those functions, from this scheme's along the last axis."""
        return values

    def total_by_function(self, by_class: Floats | Integers) -> Floats:
        """For each function, the sum over its classes, of numbers by class or by [slot, class]."""
        terms = (by_class + np.zeros((self.slots, self.classes))).ravel()
        return np.bincount(self.function_in_slot.ravel(), terms, self.functions).astype(float)


class OneFunction(Scheme):
    """For regression, outlier detection and two classes, of which the second is positive."""

    name = None
    functions = slots = 1

    def _parts(self) -> Integers:
        codes = np.arange(self.classes)
        return part_table(0, codes, codes + 1, 0, 2 * codes - 1 if self.classes == 2 else 0)

    def class_scores(self, values: Floats) -> Floats:
        return np.hstack([-values, values])

    def winners(self, values: Floats) -> Integers:
        return (values[:, 0] > 0).astype(np.int64)

    def probabilities(self, log_odds: Floats, present: Booleans) -> Floats:  # noqa: ARG002
        return logistic(self.class_scores(log_odds))

    def titles(self, labels: Sequence[str]) -> list[str]:  # noqa: ARG002
        return ["decision"]

    def has_lost(self, wins: Integers) -> Booleans:
        return wins < 1


class OneVsOne(Scheme):
    """A function for each pair (0, 1), (0, 2) ..., positive for its first class. They vote.

    A row has a slot for each rival class, in their order.
    """

    name = "ovo"
    unit = "pair"
    votes = True
    most_classes = 2**13  # 34 million pairs, whose fit takes about 10 GB at one row a class

    @property
    def functions(self) -> int:
        return self.classes * (self.classes - 1) // 2

    @property
    def slots(self) -> int:
        return self.classes - 1

    @property
    def pairs(self) -> tuple[Integers, Integers]:
        """The first and the second class of each function."""
        return np.triu_indices(self.classes, 1)

    def _parts(self) -> Integers:
        (first, second), pair = self.pairs, np.arange(self.functions)
        positive = part_table(pair, first, first + 1, second - 1, 1)
        return np.stack([positive, part_table(pair, second, second + 1, first, -1)], axis=1)

    def class_scores(self, values: Floats) -> Floats:
        """Votes, plus less than a third for the summed margins, which only breaks ties."""
        votes, margins = _core.vote(values, self.classes)
        scores: Floats = votes + margins / (3 * (np.abs(margins) + 1))
        return scores

    def winners(self, values: Floats) -> Integers:
        """As in LIBSVM, a tie goes to the first class."""
        winners: Integers = _core.vote(values, self.classes)[0].argmax(axis=1)
        return winners

    def probabilities(self, log_odds: Floats, present: Booleans) -> Floats:
        if present.all():
            return couple(log_odds, self.classes)
        first, second = self.pairs
        result = np.zeros((len(log_odds), self.classes))
        result[:, present] = couple(log_odds[:, present[first] & present[second]], present.sum())
        return result

    def titles(self, labels: Sequence[str]) -> list[str]:
        pairs = zip(*self.pairs, strict=True)
        return [f"decision {labels[first]} against {labels[second]}" for first, second in pairs]

    def has_lost(self, wins: Integers) -> Booleans:
        return 2 * wins < self.slots  # fewer votes than the mean


class OneVsRest(Scheme):
    """A function for each class against all the others. The greatest wins."""

    name: ClassVar[str] = "ovr"
    needs_only_signs = False

    @property
    def functions(self) -> int:
        return self.classes

    @property
    def slots(self) -> int:
        return self.classes

    def _parts(self) -> Integers:
        own = np.arange(self.classes)
        before, after = (
            part_table(own, 0, own, own, -1),
            part_table(own, own + 1, self.classes, own, -1),
        )
        return np.stack([before, part_table(own, own, own + 1, own, 1), after], axis=1)

    def class_scores(self, values: Floats) -> Floats:
        return values

    def probabilities(self, log_odds: Floats, present: Booleans) -> Floats:
        return _softmax(np.where(present, -np.logaddexp(0, -log_odds), -np.inf))

    def titles(self, labels: Sequence[str]) -> list[str]:
        return [f"decision for {label}" for label in labels]


class Multinomial(OneVsRest):
    """A logit for each class. Their softmax gives the probabilities."""

    name = "multinomial"
    is_softmax = True

    def probabilities(self, log_odds: Floats, present: Booleans) -> Floats:  # noqa: ARG002
        return _softmax(log_odds)

    @property
    def boundaries(self) -> OneVsOne:
        return OneVsOne(self.classes)

    def boundary_values(self, values: Floats) -> Floats:
        first, second = self.boundaries.pairs
        return values[..., first] - values[..., second]


def _softmax(values: Floats) -> Floats:
    powers = np.exp(values - values.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


NO_CLASSES = OneFunction(1)
SCHEMES: dict[str, type[Scheme]] = {"ovo": OneVsOne, "ovr": OneVsRest, "multinomial": Multinomial}


@functools.cache
def _kept(kind: type[Scheme], classes: int) -> Scheme:
    return kind(classes)


def scheme_for(task: Task, classes: int, name: str | None, *, has_vectors: bool) -> Scheme:
    """The named scheme, or else the task's usual one. With two classes or none, all are one."""
    kind = (
        OneFunction if classes <= 2 else SCHEMES[name or task.usual_scheme(has_vectors=has_vectors)]
    )
    return _kept(kind, classes) if classes <= _MOST_KEPT_CLASSES else kind(classes)
