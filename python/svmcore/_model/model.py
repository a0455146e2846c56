"""The one type of trained model."""

import os
import time
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .. import _device
from .._base import _checks, _data
from .._base._forking import cached_property
from .._base._report import Report
from .._base._resources import Threads
from .._base._types import Column, Floats, Samples
from .._spec.outputs import Levels, scheme_of_model
from .._spec.schemes import Scheme
from .._spec.tasks import TASKS, Task
from ..kernels import Kernel, Linear
from ..kernels._samples import Reads
from . import model_file
from .cells import Cells
from .compression import Goal, compressed_report, reduce_expansion, split_rows
from .expansion import Expansion
from .functions import Functions, NotFiniteError
from .preparation import Preparation
from .probability import Sigmoids
from .resumption import Resumption
from .threshold import Threshold, as_stored, checked_threshold, takes_threshold

_LINEAR = Linear()


def _freeze(*arrays: object) -> None:
    for array in arrays:
        if isinstance(array, np.ndarray):
            array.flags.writeable = False
        elif _data.is_sparse(array):
            _freeze(array.data, array.indices, array.indptr)


class Model:
    """A trained model. It is immutable; `svmcore.train` and `svmcore.load` make one.

    Each decision function is f(x) = Σ dual_coef·k(support vector, x) + intercept. With two
    classes, a positive value means `classes[1]`. With more there is one function for each pair
    (0, 1), (0, 2) ..., and a positive value means the pair's first class. Models that hold only w
    have one function for each class instead: see `multiclass`.

    With many labels, targets or quantiles there is one function for each, and all of them share
    one list of support vectors.

    After a fit with `cell_size`, each cell of space has its own functions: see `cell_sizes`.

    Attributes
    ----------
    task : str
        The formulation, as in `svmcore.train`.
    classes : ndarray of shape (n_classes,), or None
        The labels; None for regression and one-class. With many labels, their columns' numbers.
    n_features : int or None
        The width of the samples; None if they are not rows of a table. If the model came from
        `Dataset.train`, it counts the features after text columns are encoded.
    feature_names : tuple of str, or None
        The features' names, if the training data had any.
    intercept : ndarray of shape (n_functions,)
        b of each decision function. With cells, its shape is (n_cells, n_functions).
    report : Report
        How the fit ended.
    quantiles : float, tuple of float, or None
        What a quantile regression predicts.
    threshold : float, tuple of float, or None
        The decision value that `with_threshold` has set. Many labels have one each.
    """

    task: str
    classes: np.ndarray | None
    n_features: int | None
    feature_names: tuple[str, ...] | None
    intercept: np.ndarray
    report: Report
    quantiles: Levels | None
    threshold: Threshold | None
    _scheme: Scheme
    _expansion: Expansion | None
    _coef: np.ndarray | None  # w for each function; if present, predictions use it
    _cells: Cells | None  # if present, they hold the vectors, and any w
    _sigmoids: Sigmoids | None  # with cells, they apply to the log-odds that each cell's own give
    _preparation: Preparation | None  # if present, samples come raw, and it makes the features
    _libsvm_probability: np.ndarray | None  # regression's Laplace scale, or one-class marks
    _resumption: Resumption | None

    def __init__(
        self,
        *,
        task: str,
        classes: np.ndarray | None,
        n_features: int | None,
        feature_names: tuple[str, ...] | None,
        intercept: np.ndarray,
        report: Report,
        scheme: str | None = None,
        quantiles: Levels | None = None,
        threshold: Threshold | None = None,
        expansion: Expansion | None = None,
        coef: np.ndarray | None = None,
        cells: Cells | None = None,
        sigmoids: Sigmoids | None = None,
        preparation: Preparation | None = None,
        libsvm_probability: np.ndarray | None = None,
        resumption: Resumption | None = None,
    ) -> None:
        own_scheme = scheme_of_model(
            TASKS[task],
            scheme,
            classes=1 if classes is None else len(classes),
            functions=intercept.shape[-1],
            quantiles=quantiles,
            has_vectors=expansion is not None or cells is not None,
        )
        vars(self).update(
            task=task,
            classes=classes,
            n_features=n_features,
            feature_names=feature_names,
            intercept=intercept,
            report=report,
            quantiles=quantiles,
            threshold=threshold,
            _scheme=own_scheme,
            _expansion=expansion,
            _coef=coef,
            _cells=cells,
            _sigmoids=sigmoids,
            _preparation=preparation,
            _libsvm_probability=libsvm_probability,
            _resumption=resumption,
        )
        _freeze(classes, intercept, coef)
        for part in (expansion, sigmoids):
            _freeze(*(vars(part).values() if part else ()))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A Model is immutable: {name!r} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A Model is immutable: {name!r} cannot be deleted.")

    def __repr__(self) -> str:
        facts = [self.task, repr(self.kernel)]
        if self._scheme.has_outputs:
            count = self._scheme.functions
            facts.append(f"{count} {self._scheme.unit}{'s' * (count > 1)}")
        elif self.classes is not None:
            facts.append(f"{len(self.classes)} classes")
        if self._cells is not None:
            facts.append(f"{len(self.intercept)} cell{'s' * (len(self.intercept) > 1)}")
        if self._has_vectors:
            facts.append(f"{len(self.support)} support vectors")
        if isinstance(self.threshold, float):
            facts.append(f"threshold {self.threshold:.4g}")
        return f"<svmcore.Model: {', '.join(facts)}, {self.report.status}>"

    @property
    def _task(self) -> Task:
        return TASKS[self.task]

    @cached_property
    def _functions(self) -> Functions:
        return Functions(
            self._scheme, self.intercept, self.threshold, self._expansion, self._coef, self._cells
        )

    def _refuse_cells(self, what: str, error: type[Exception] = ValueError) -> None:
        if self._cells is not None:
            raise error(
                f"{what} is not available for a model with cells, which has one machine for each "
                "cell. Train without cell_size, for example on a sample."
            )

    def _refuse_outputs(self, what: str) -> None:
        if self._scheme.has_outputs and self._scheme.has_columns:
            unit = self._scheme.unit
            raise ValueError(
                f"{what} is not available for a model of several outputs, and this one has "
                f"{self._scheme.functions} {unit}s. Train a model for one {unit}."
            )

    @property
    def _has_vectors(self) -> bool:
        return self._expansion is not None or self._cells is not None

    @property
    def _vectors(self) -> Expansion:
        if self._cells is not None:
            vectors = self._cells.distinct_vectors
            _freeze(*vars(vectors).values())
            return vectors
        if self._expansion is None:
            raise AttributeError("This model holds w itself, and has no support vectors.")
        return self._expansion

    @property
    def kernel(self) -> Kernel:
        """The kernel, with the values that its data-driven defaults came to."""
        if self._cells is not None:
            return self._cells.machines[0].expansion.kernel
        return _LINEAR if self._expansion is None else self._expansion.kernel

    @property
    def cell_sizes(self) -> np.ndarray | None:
        """Shape (n_cells,): the distinct rows that each cell was trained on; None without cells.

        They include the rows that a cell borrows from its neighbours. A model with cells lacks
        `dual_coef` and `coef`, and its `support` lists each row that supports any cell once.
        """
        return None if self._cells is None else np.array([c.size for c in self._cells.machines])

    @property
    def multiclass(self) -> str | None:
        """What the functions stand for with more than two classes; otherwise None.

        "ovo": one for each pair, and they vote. "ovr": one for each class against the rest, and the
        largest wins. "multinomial": likewise, and their softmax gives the probabilities.
        "multilabel": one for each of many labels, which it gives where it is positive.
        """
        return None if self.classes is None else self._scheme.name

    @property
    def support(self) -> np.ndarray:
        """Shape (n_SV,): the support vectors' rows in the training data, class after class.

        A linear model that holds only w lacks it, `support_vectors`, `n_support` and `dual_coef`.
        """
        return self._vectors.support

    @property
    def support_vectors(self) -> Any:
        """Shape (n_SV, n_features): those rows as the kernel reads them. Empty if precomputed."""
        return self._vectors.vectors

    @property
    def n_support(self) -> np.ndarray:
        """Shape (n_classes,), or (1,) with none or many labels: the support vectors of each."""
        return self._vectors.n_support

    @property
    def dual_coef(self) -> np.ndarray:
        """Shape (max(n_classes - 1, 1), n_SV): the support vectors' coefficients.

        A vector's column has its coefficient against each of the other classes, in their order.
        One against the rest, and with several outputs, there is a row for each function instead.
        """
        self._refuse_cells("dual_coef", AttributeError)
        return self._vectors.dual_coef

    @property
    def coef(self) -> np.ndarray:
        """w, of shape (n_functions, n_features). Only a linear kernel has it."""
        self._refuse_cells("coef", AttributeError)
        if self._coef is not None:
            return self._coef
        if not isinstance(self.kernel, Linear):
            raise AttributeError("coef is only available when using a linear kernel.")
        return self._vectors.linear_coef(self._scheme)

    def _accept(self, X: Samples, threads: int, *, scan: bool = True) -> Any:
        """X as the functions read it. Without `scan`, it must be vectors, and may hold NaN."""
        X = _data.on_host(X)
        if self._preparation is not None:
            X = self._preparation.apply(X)
        if self.feature_names is not None and (names := _data.feature_names(X)) is not None:
            _data.check_same_columns(names, self.feature_names)
        kernel = self.kernel
        X = kernel._accept(X, "X", threads) if scan else _data.vectors(X, scan=False)
        if self._cells is not None and kernel._reads is not Reads.VECTORS:
            X = _data.vectors(X, "X", threads)
        width = kernel._width(X)
        if width != self.n_features and None not in (width, self.n_features):
            raise ValueError(
                f"X has {width} features, but the model is expecting {self.n_features} features "
                "as input."
            )
        if self._expansion is not None:
            self._expansion.question_strings(X)
        return X

    def _evaluate(
        self,
        X: Samples,
        n_jobs: int | None,
        finish: Callable[[np.ndarray], np.ndarray],
        device: str = "cpu",
        *,
        signs_only: bool = False,
        log_odds: bool = False,
    ) -> np.ndarray:
        """finish(decision values), in slices of X. `Functions.values` explains the options."""
        functions = self._functions
        if device != "cpu":
            self._refuse_cells(f"device={device!r}")
        if n_jobs is None and device == "cpu" and type(X) is np.ndarray and X.shape[:1] == (1,):
            # One row needs one thread, and counting the free cores would take longer than it does.
            row = self._accept(X, 1)
            return finish(functions.values(row, 1, signs_only=signs_only, log_odds=log_odds))
        with Threads(n_jobs) as threads, _device.using(device) as gpu:
            # Searching X for NaN takes as long as its product with w, which shows any.
            samples = self._accept(X, threads, scan=gpu is not None or self._coef is None)
            on_device = None if gpu is None else functions.on_device(gpu)

            def answer(part: Any) -> np.ndarray:
                if on_device is not None:
                    return finish(on_device(part))
                return finish(
                    functions.values(part, threads, signs_only=signs_only, log_odds=log_odds)
                )

            try:
                return functions.in_slices(samples, answer)
            except NotFiniteError as error:
                overflow = str(error)
            self._accept(X, threads)  # which names the entry, if X is the cause
            raise ValueError(overflow)

    @property
    def _has_probabilities(self) -> bool:
        return self._sigmoids is not None or self._scheme.is_softmax

    @property
    def _by_probabilities(self) -> bool:
        """Whether the sigmoids decide the labels."""
        return self._sigmoids is not None and self.threshold is None

    def _probabilities(self, values: Floats) -> Floats:
        if self._sigmoids is None:
            return self._scheme.probabilities(values, np.ones(self._scheme.classes, bool))
        return self._sigmoids.probabilities(values, self._scheme)

    def _predictions(self, values: Floats) -> np.ndarray:
        if self._task.is_regression:
            return self._scheme.numbers(values)
        if self.threshold is not None:
            values = values - np.asarray(self.threshold)
        if self.classes is None:
            return np.where(values[:, 0] > 0, 1, -1)
        if self._scheme.has_outputs:
            leads = self._probabilities(values) - 0.5 if self._by_probabilities else values
            return self._scheme.winners(leads)
        if not self._by_probabilities:
            return self.classes.take(self._scheme.winners(values))
        return np.asarray(self.classes.take(self._probabilities(values).argmax(axis=1)))

    def decision_function(
        self, X: Samples, *, n_jobs: int | None = None, device: str = "cpu"
    ) -> np.ndarray:
        """The value f(x) of each decision function.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that the model was trained on. With a precomputed kernel, their
            kernel values against the training rows.
        n_jobs : int, optional
            Threads; by default all available cores. The result does not depend on it.
        device : {"cpu", "cuda", "cuda:N"}
            Where the kernel is computed.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_functions) with many classes or outputs
        """
        return self._evaluate(X, n_jobs, self._scheme.shown, device)

    def predict(self, X: Samples, *, n_jobs: int | None = None, device: str = "cpu") -> np.ndarray:
        """The prediction for each sample. If the model has probabilities, the most probable class.

        A `threshold` decides in their place.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that the model was trained on. With a precomputed kernel, their
            kernel values against the training rows.
        n_jobs : int, optional
            Threads; by default all available cores. The result does not depend on it.
        device : {"cpu", "cuda", "cuda:N"}
            Where the kernel is computed.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            Labels; numbers for regression; or +1 for inliers and -1 for outliers. Many labels are
            an indicator matrix. Quantiles are sorted within each row, so that they never cross.
        """
        by_odds = self._by_probabilities
        by_signs = not by_odds and self._scheme.needs_only_signs and not self._task.is_regression
        return self._evaluate(
            X, n_jobs, self._predictions, device, signs_only=by_signs, log_odds=by_odds
        )

    def predict_proba(
        self, X: Samples, *, n_jobs: int | None = None, device: str = "cpu"
    ) -> np.ndarray:
        """The probability of each class, for the task "logistic" or after `probability=True`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that the model was trained on. With a precomputed kernel, their
            kernel values against the training rows.
        n_jobs : int, optional
            Threads; by default all available cores. The result does not depend on it.
        device : {"cpu", "cuda", "cuda:N"}
            Where the kernel is computed.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes`. With many labels, each is the probability
            that its label is present.
        """
        if not self._has_probabilities:
            raise ValueError("This model has no probabilities: train it with probability=True.")
        return self._evaluate(X, n_jobs, self._probabilities, device, log_odds=True)

    def with_threshold(
        self, threshold: float | Column | None = None, *, probability: float | Column | None = None
    ) -> "Model":
        """A model that predicts `classes[1]` exactly where the decision value exceeds a threshold.

        `decision_function` and `predict_proba` stay as they are. A one-class model calls a row an
        inlier above the threshold. Many labels take one number for all, or one for each. With
        neither argument, the threshold is removed.

        Parameters
        ----------
        threshold : float or list of float, optional
            On the scale of `decision_function`, also if the model has probabilities.
        probability : float or list of float, optional
            In its place: the probability of `classes[1]` that is to be exceeded.

        Returns
        -------
        Model

        Raises
        ------
        ValueError
            For a regression, or more than two classes.
        """
        scheme, sigmoids = self._scheme, self._sigmoids
        if threshold is None and probability is None:
            return self._with(threshold=None)
        if not takes_threshold(self._task, scheme):
            own = "is a regression" if self.classes is None else f"has {scheme.classes} classes"
            raise ValueError(
                f"A threshold needs two classes, many labels or one-class, but this model {own}."
            )
        if probability is None:
            cuts = checked_threshold("threshold", threshold, scheme)
            return self._with(threshold=as_stored(cuts, scheme))
        _checks.left_unset("when probability is given", {"threshold": None}, threshold=threshold)
        if sigmoids is None:
            raise ValueError("This model has no probabilities: train it with probability=True.")
        self._refuse_cells("A threshold on the probability")
        chances = checked_threshold("probability", probability, scheme)
        if not 0 < chances.min() <= chances.max() < 1:
            raise _checks.refuse("probability", "between 0 and 1, both excluded", probability)
        return self.with_threshold(
            (np.log(chances / (1 - chances)) - sigmoids.offset) / sigmoids.slope
        )

    @property
    def _boundary(self) -> Floats:
        """By function: the decision value at which its answer changes."""
        if self._sigmoids is not None and self.threshold is None and self._scheme.classes <= 2:
            return -self._sigmoids.offset / self._sigmoids.slope
        return np.full(self._scheme.functions, self.threshold or 0.0)

    def compress(self, n_vectors: int, X: Samples, *, n_jobs: int | None = None) -> "Model":
        """A model with fewer vectors, fitted to this one's decision values on X.

        It keeps the kernel, the preparation, the probabilities and the threshold. Its vectors begin
        as the support vectors that `support` names, and move if the kernel is one on vectors.
        A classifier is fitted most closely near its boundary. A tenth of X is held out, for
        `report.held_out_error` and `report.held_out_agreement`. The status is "compressed".

        Parameters
        ----------
        n_vectors : int
            The vectors to keep. A model that has no more than that keeps those that it has.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples like those that will be predicted, such as the training rows. They need no
            labels, and should be many times `n_vectors`.
        n_jobs : int, optional
            Threads; by default all available cores. The result does not depend on it.

        Returns
        -------
        Model

        Raises
        ------
        ValueError
            If the model has cells, or holds only w.
        """
        began, count = time.perf_counter(), _checks.integer("n_vectors", n_vectors, at_least=1)
        self._refuse_cells("Compression")
        if self._expansion is None:
            raise ValueError("This model holds only w, so it has no vectors to compress.")
        small, scheme = self._with(resumption=None), self._scheme
        with Threads(n_jobs) as threads:
            X = self._accept(X, threads)
            fitted, held_out = split_rows(X, scheme, min(count, len(self.support)), threads)
            if count < len(self.support):
                values = self._functions.values(fitted.X, threads)
                expansion, intercept = reduce_expansion(
                    self._expansion,
                    scheme,
                    count,
                    fitted.X,
                    Goal.of(values, fitted.weights, self._task, self._boundary),
                    trained_on=self.report.rows or _data.count_rows(X),
                    threads=threads,
                )
                coef = None if self._coef is None else expansion.linear_coef(scheme)
                small = small._with(expansion=expansion, coef=coef, intercept=intercept)
            before, after = (each._functions.values(held_out.X, threads) for each in (self, small))
        same = None
        if not self._task.is_regression:
            same = self._predictions(before) == small._predictions(after)
        seconds = time.perf_counter() - began
        return small._with(
            report=compressed_report(self.report, after - before, same, held_out.weights, seconds)
        )

    def _parts(self) -> dict[str, Any]:
        """The arguments that make it again."""
        return {name.lstrip("_"): vars(self)[name] for name in Model.__annotations__} | {
            "scheme": self._scheme.name
        }

    def _stored_parts(self) -> dict[str, Any]:
        """A part that earlier releases lack is left out where it can be, so that they read on."""
        parts = self._parts()
        for name in ("cells", "quantiles", "threshold"):
            if parts[name] is None:
                del parts[name]
        if parts["scheme"] in (None, self._task.usual_scheme(has_vectors=self._has_vectors)):
            del parts["scheme"]
        return parts

    def _with(self, **changes: Any) -> "Model":
        return Model(**self._parts() | changes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, atomically. `svmcore.load` reads it back exactly.

        Parameters
        ----------
        path : str or path
            The file to write or replace.

        Raises
        ------
        ValueError
            If the kernel is a Python function, or a label is an object that only a pickle holds.
        """
        model_file.save(self._stored_parts(), path)

    def __getstate__(self) -> tuple[bytes, list[Any]]:
        return model_file.to_pickle(self._stored_parts())

    def __setstate__(self, state: tuple[bytes, list[Any]]) -> None:
        vars(self).update(vars(Model(**model_file.from_bytes(*state))))


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. No code in the file is run, and none of it is trusted.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    Model

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or is of a newer format.
    """
    return Model(**model_file.load(path))
