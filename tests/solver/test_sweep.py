"""Awkward fits of every formulation and kernel, before a referee in extended precision."""

import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from extended_referee import WIDE, extended_gap, needs_extended_precision, wide_gram

import svmcore
from svmcore import kernels

FITS = 300
STEPS = 40_000  # keeps the hopeless fits short

DISTORTIONS = {
    "none": lambda X, rng: X,
    "offset": lambda X, rng: X + 10 ** rng.uniform(2, 9),
    "one offset column": lambda X, rng: X + 1.7e9 * (np.arange(X.shape[1]) == 0),
    "mixed scales": lambda X, rng: X * 10 ** rng.uniform(-3, 5, X.shape[1]),
    "sentinels": lambda X, rng: np.where(rng.random(X.shape) < 0.01, rng.choice([99, 9999]), X),
    "far clusters": lambda X, rng: (
        X + 300 * rng.normal(size=(5, X.shape[1]))[np.arange(len(X)) % 5]
    ),
    "duplicates": lambda X, rng: X[rng.integers(len(X) // 2, size=len(X))],
    "whole numbers": lambda X, rng: np.round(2 * X),
}
KERNELS = (
    kernels.RBF(),
    kernels.RBF(0.05),
    kernels.RBF(3.0),
    kernels.Linear(),
    kernels.Polynomial(coef0=1),
    kernels.Polynomial(degree=2, gamma=0.1, coef0=1),
    kernels.Sigmoid(gamma=0.1),
    kernels.Laplacian(0.3),
    kernels.Exponential(0.3),
    kernels.ChiSquared(0.3),
    kernels.Power(1.5),
    kernels.Intersection(),
    kernels.Cosine(),
    kernels.RBF(0.5) + kernels.Linear(),
)


@dataclass
class Outcome:
    description: str
    status: str
    tol: float
    gap: float
    noise: float

    @property
    def is_false_claim(self):
        return self.status == "optimal" and self.gap - self.noise > self.tol

    @property
    def is_false_alarm(self):
        return self.status != "optimal" and self.gap + self.noise < self.tol


def awkward_fit(seed):
    rng = np.random.default_rng(seed)
    task = ("svc", "svr", "nu_svc", "nu_svr", "one_class")[seed % 5]
    kernel = KERNELS[seed % len(KERNELS)]
    if task == "one_class" and isinstance(kernel, kernels.Power):  # it needs a sum of zero
        kernel = kernels.RBF()
    rows = int(rng.choice([8, 40, 120, 520], p=[0.1, 0.4, 0.35, 0.15]))
    clean = rng.normal(size=(rows, rng.integers(2, 7)))
    names = rng.choice(list(DISTORTIONS), rng.integers(1, 3), replace=False)
    X = clean
    for name in names:
        X = DISTORTIONS[name](X, np.random.default_rng(seed))
        clean = (
            DISTORTIONS[name](clean, np.random.default_rng(seed)) if name == "duplicates" else clean
        )
    if isinstance(kernel, kernels.ChiSquared | kernels.Intersection):
        X = np.abs(X)
    X = X.astype(np.float32 if rng.random() < 0.15 else np.float64)
    y = clean[:, 0] + np.sin(2 * clean[:, 1]) + 0.3 * rng.normal(size=rows)
    y = y > np.median(y) if "svc" in task else y + rng.choice([0, 0, 1e3, 1e9])

    problem = {"weights": 10 ** rng.uniform(-3, 3, rows) if rng.random() < 0.2 else None}
    options = {"tol": rng.choice([1e-3, 1e-3, 1e-6, 1e-9]), "max_iter": STEPS}
    if task in ("svc", "svr", "nu_svr"):
        problem["C"] = options["C"] = 10 ** rng.uniform(-3, 4)
    if task not in ("svc", "svr"):
        problem["nu"] = options["nu"] = (
            0.01 if problem["weights"] is not None else rng.uniform(0.3, 0.9)
        )
    elif rng.random() < 0.2:
        problem["squared"] = True
        options["loss"] = "squared_hinge" if task == "svc" else "squared_epsilon_insensitive"
    sparse = rng.random() < 0.15
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = svmcore.train(
            sp.csr_array(X) if sparse else X,
            y,
            task=task,
            kernel=kernel,
            sample_weight=problem["weights"],
            **options,
        )
    report = model.report
    assert report.converged != any(w.category is svmcore.ConvergenceWarning for w in caught)
    assert np.isfinite([*model.dual_coef[0], *model.intercept, report.gap]).all()

    X = X.astype(WIDE)
    if isinstance(kernel, kernels.Linear) and task != "one_class":
        X = X - X[0]  # with a sum of zero the problem is the same, and the referee keeps its digits
    gram = wide_gram(model.kernel, X, X[model.support])
    description = f"seed {seed}: {task}, {model.kernel}, {X.shape}, {', '.join(names)}, {options}"
    return Outcome(description, report.status, report.tol, *extended_gap(model, gram, y, **problem))


@needs_extended_precision
def test_no_fit_makes_a_false_claim_and_most_are_optimal():
    outcomes = [awkward_fit(seed) for seed in range(FITS)]
    assert [outcome for outcome in outcomes if outcome.is_false_claim] == []
    statuses = Counter(outcome.status for outcome in outcomes)
    assert statuses["optimal"] >= 0.83 * FITS, statuses
    alarms = [outcome for outcome in outcomes if outcome.is_false_alarm]
    assert len(alarms) <= 0.01 * FITS, alarms
