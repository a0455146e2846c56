"""The samples of a file or a frame, and models that remember how to read the like."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from .._base import _checks, _data
from .._base._advice import Advice
from .._base._types import DataFrame, Estimator, Features
from .._model import Model
from .._model.preparation import Layout, Preparation
from .._model.raw_table import RawTable
from .._model.scaling import Scaling
from .._spec.tasks import Task, task_named
from .._train import train
from ..kernels import Kernel
from ..kernels._samples import Reads
from ._contents import Account, Contents, describe, has_label
from ._prepared import Prepared
from ._request import AUTO, Key, Keys, Request, Trained


def as_model(model: object) -> Model:
    found = model if isinstance(model, Model) else getattr(model, "model_", None)
    if not isinstance(found, Model):
        raise _checks.refuse("model", "a Model or a fitted svmcore estimator", model)
    return found


def trained_on(like: "Dataset | Model | Estimator | None") -> Trained | None:
    if like is None:
        return None
    if isinstance(like, Dataset):
        labels = like.y if like.y is not None and like.y.dtype.kind in "OUb" else None
        labels = None if labels is None else labels[has_label(labels)].ravel()
        return Trained(like._preparation, labels, checks_labels=False)
    model = as_model(like)
    if model.n_features is None:
        raise ValueError(f"The kernel {model.kernel!r} does not take rows of a table.")
    plain = Preparation(width=model.n_features, layout=Layout(), names=model.feature_names)
    return Trained(model._preparation or plain, model.classes, checks_labels=True)


class Dataset:
    """The samples of a file or a data frame, as they were written. It unpacks as `X, y`.

    `len(data)` is the number of rows. `data[rows]`, with a slice, a list of positions or a mask, is
    a Dataset of those rows, whose `train` learns nothing from the others.

    Attributes
    ----------
    X : ndarray or CSR matrix of shape (n_samples, n_columns)
        An array of objects if some columns are text. A missing cell is NaN, or None in text. Truth
        values are 0 and 1, dates are days since 1970, and times are in days too.
    y : ndarray of shape (n_samples,) or (n_samples, n_targets), or None
        The labels or targets, if there are any. With `like`, a row without one has None or NaN.
    """

    X: Any
    y: np.ndarray | None
    _preparation: Preparation
    _table: RawTable  # stands for X until that is asked for, since objects take much memory
    _advice: tuple[Advice, ...] = ()  # about the indicators that training makes of text
    _account: Account | None = None
    _sides: dict[str, np.ndarray] = {}  # noqa: RUF012 - weight, groups and time
    _kept: dict[str, np.ndarray] = {}  # noqa: RUF012 - what a command copies to its output

    def __init__(
        self, X: Any, y: np.ndarray | None, _preparation: Preparation, **rest: Any
    ) -> None:
        samples = {"_table" if isinstance(X, RawTable) else "X": X}
        vars(self).update(samples, y=y, _preparation=_preparation, **rest)

    @classmethod
    def _of(cls, found: Contents) -> "Dataset":
        rest = {"_advice": found.advice, "_account": found.account, "_sides": found.sides}
        rest |= {"_kept": found.kept}
        return cls(found.table, found.y, found.preparation, **rest)

    @classmethod
    def from_frame(
        cls,
        frame: DataFrame,
        *,
        target: Keys | None = AUTO,
        like: "Dataset | Model | Estimator | None" = None,
        fill_missing: bool = False,
        text: Keys = (),
        ignore: Keys = (),
        missing: object = None,
        dates: str | None = None,
        decimal: str | None = None,
        skip_unlabelled: bool = False,
        weight: Key | None = None,
        groups: Key | None = None,
        time: Key | None = None,
    ) -> "Dataset":
        """Take a data frame as `read_csv` takes a file. The frame is not changed.

        Categorical columns are text. Columns of strings are judged as a file's cells are.

        Parameters
        ----------
        frame : data frame of pandas, polars or Arrow
            Its index is not used. If its columns are named by integers, an option's integer is
            such a name, and not a position.
        target, like, fill_missing, text, ignore, missing, dates, decimal, skip_unlabelled
            As for `read_csv`.
        weight, groups, time
            As for `read_csv`.

        Returns
        -------
        Dataset

        Raises
        ------
        ValueError
            With the row, counted from 1, the column and the cause, if a cell is wrong.
        """
        from ._tables import read_frame

        request = Request.checked(
            like=trained_on(like),
            target=target,
            fill_missing=fill_missing,
            text=text,
            ignore=ignore,
            missing=missing,
            dates=dates,
            decimal=decimal,
            skip_unlabelled=skip_unlabelled,
            weight=weight,
            groups=groups,
            time=time,
        )
        return cls._of(read_frame(frame, request))

    def __getattr__(self, name: str) -> Any:
        if name != "X" or "_table" not in vars(self):
            raise AttributeError(f"A Dataset has no attribute {name!r}.")
        return vars(self).setdefault("X", self._table.as_array())

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A Dataset is immutable: {name!r} cannot be set.")

    @property
    def _samples(self) -> RawTable | Features:
        """Once the caller has had X, that is what counts: its cells may have been changed."""
        return self._preparation.read(self.X) if "X" in vars(self) else self._table

    def __getstate__(self) -> dict[str, Any]:
        """In plain types, so that a pickle names no private class."""
        return {
            "X": vars(self)["X"] if "X" in vars(self) else self._table.as_array(),
            "y": self.y,
            "preparation": dataclasses.asdict(self._preparation),
            "advice": [advice.message for advice in self._advice],
            "account": self._account,
            "sides": self._sides,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "preparation" not in state:  # the first release stored the fields as they are
            vars(self).update(state)
            return
        steps = state["preparation"]
        scaling = steps["scaling"] and Scaling(**steps["scaling"])
        parts = {"layout": Layout(**steps["layout"]), "scaling": scaling}
        vars(self).update(
            X=state["X"],
            y=state["y"],
            _preparation=Preparation(**steps | parts),
            _advice=tuple(map(Advice, state["advice"])),
            _account=state.get("account"),
            _sides=state.get("sides", {}),
        )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.X, self.y))

    def __array__(self, *_: object, **__: object) -> NoReturn:
        """NumPy calls this wherever a Dataset is mistaken for its X, in other libraries too."""
        raise _checks.ParameterError(
            "A Dataset was given in place of an array. Pass its samples, as in "
            "model.predict(data.X), and its targets as data.y. To train on it, call data.train()."
        )

    def __len__(self) -> int:
        return int((self.X if "X" in vars(self) else self._table).shape[0])

    def __getitem__(self, rows: slice | Sequence[int] | np.ndarray) -> "Dataset":
        if not isinstance(rows, slice) and (isinstance(rows, tuple) or np.ndim(rows) != 1):
            raise _checks.refuse("rows", "a slice, a list of positions or a mask", rows)
        chosen = np.arange(len(self))[rows]
        X, steps = self._samples[chosen], self._preparation
        return Dataset(
            X,
            None if self.y is None else self.y[chosen],
            steps.learnt_from(X) if isinstance(X, RawTable) else steps,
            _advice=self._advice,
            _sides={role: values[chosen] for role, values in self._sides.items()},
        )

    def __repr__(self) -> str:
        return f"<svmcore.io.Dataset: {len(self)} rows, {self._preparation.width} columns>"

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of X's columns, if the file had a header."""
        return self._preparation.names

    def describe(self) -> str:
        """What was read: the header's line, the rows left out, and each column's role and kind.

        Returns
        -------
        str
            The table that the commands print. Without one, as for `data[rows]`, it is the shape.
        """
        return repr(self) if self._account is None else "\n".join(describe(self._account))

    def _prepare(
        self, task: Task, kernels: Sequence[object], *, scale: bool, has_epsilon: bool, **sides: Any
    ) -> Prepared:
        for kernel in kernels:
            leaves = kernel._leaves() if isinstance(kernel, Kernel) else ()
            if any(leaf._reads is Reads.STRINGS for leaf in leaves):
                raise ValueError(
                    f"Dataset.train turns text into indicators, but {kernel!r} reads the text "
                    "itself. Use svmcore.train(data.X, data.y, kernel=...)."
                )
        scale = _checks.flag("scale", scale) and "precomputed" not in kernels
        for advice in self._advice:
            advice.warn()
        return Prepared.of(
            self._samples,
            self.y,
            self._preparation,
            self._sides | sides,
            task,
            scale=scale,
            in_one_unit=has_epsilon,
        )

    def train(self, *, task: str = "svc", scale: bool = True, **options: Any) -> Model:
        """Train a model that takes raw samples: it stores how to fill, encode and scale them.

        Parameters
        ----------
        task : str
            As for `svmcore.train`.
        scale : bool
            Bring each feature to a range of 1, keeping zeros. A regression target is standardised
            for the fit, so `C`, `tol`, the default `epsilon` and the report do not depend on its
            unit. Predictions, and an `epsilon` that you give, are in the target's own unit.
        **options
            Any other options of `svmcore.train`.

        Returns
        -------
        Model
        """
        has_epsilon = options.get("epsilon") is not None
        weight = _data.on_host(options.get("sample_weight", self._sides.get("weight")))
        prepared = self._prepare(
            task_named(task),
            [options.get("kernel")],
            scale=scale,
            has_epsilon=has_epsilon,
            weight=weight,
        )
        return prepared.fit(train, task=task, **options)

    def tune(
        self,
        *,
        task: str = "svc",
        scale: bool = True,
        cv: Any = 5,
        scoring: str | None = None,
        positive: object = None,
        **options: Any,
    ) -> tuple[Model, dict[str, Any]]:
        """Choose the parameters by cross-validation, and train as `train` does.

        Each fold fills, encodes and scales the columns by its own training rows.

        Parameters
        ----------
        task : {"svc", "svr"}
            Classification or regression.
        scale : bool
            As for `train`.
        cv : int, splitter or iterable of (train, test)
            A number gives shuffled folds, which heed the reader's options `groups` and `time`.
        scoring : str, optional
            The name of a scikit-learn scorer. By default accuracy, or R² for regression.
        positive : label, optional
            The class that a scorer such as "f1" is about. By default it is 1, yes or true, or
            else the rarer of two classes.
        **options
            Any other parameters of `SVCCV` or `SVRCV`.

        Returns
        -------
        model : Model
            The winner, refitted on all rows.
        result : dict
            `best_params`, `best_score` and the other facts that `svmcore tune` prints.
        """
        from ._search import search

        kind, kernel = (
            task_named(_checks.choice("task", task, ("svc", "svr"))),
            options.get("kernel"),
        )
        kernels = kernel if isinstance(kernel, list | tuple) else [kernel]
        prepared = self._prepare(kind, kernels, scale=scale, has_epsilon=True)
        return search(kind, prepared, cv=cv, scoring=scoring, positive=positive, **options)
