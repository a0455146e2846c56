"""How good a stopped fit is, and how well a running one knows its time.

Each workload is fitted once to the end, with a callback. It is then stopped by `max_time` at shares
of that time, and compared with an exact fit on the largest sample that takes a third of the limit.
"""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import svmcore

from . import workloads
from .runner import note, parser_with_data, require_data
from .tables import figure, markdown

_USUAL = ("chest:1000000", "beijing-100k", "covtype:200000", "noisy", "a9a", "fashion-20k")
_TASKS = {"SVC": "svc", "SVR": "svr", "NuSVC": "nu_svc"}
_SHARES = (0.03, 0.1, 0.4)
_FIRST_SAMPLE, _LEAP = 500, 1.3


def _timed(fit: Callable[[], svmcore.Model]) -> tuple[svmcore.Model, float]:
    began = time.perf_counter()
    return fit(), time.perf_counter() - began


def row(name: str, folder: Path) -> list[str]:
    note(name)
    workload = workloads.find(name)
    data, task = workload.load(folder), _TASKS[workload.estimator]

    def fit(rows: int | None = None, **options: Any) -> tuple[svmcore.Model, float]:
        X, y = data.X[:rows], data.y[:rows]  # they are in random order
        return _timed(lambda: svmcore.train(X, y, task=task, **workload.parameters, **options))

    def score(model: svmcore.Model) -> float:
        predicted = model.predict(data.X_test)
        if model.classes is None:
            return float(1 - np.mean((predicted - data.y_test) ** 2) / np.var(data.y_test))
        return float(np.mean(predicted == data.y_test))

    seen: list[svmcore.Progress] = []
    whole, seconds = fit(callback=seen.append)
    told = [p.seconds / p.fraction / seconds for p in seen if p.seconds > seconds / 5]
    line = [name, figure(seconds), f"{min(told):.2f} to {max(told):.2f}", f"{score(whole):.3f}"]

    rows = _FIRST_SAMPLE
    sample, _ = fit(rows)
    for share in _SHARES:
        while (larger := fit(round(_LEAP * rows)))[1] <= share * seconds / 3:
            sample, rows = larger[0], round(_LEAP * rows)
        with warnings.catch_warnings(action="ignore", category=svmcore.ConvergenceWarning):
            stopped, _ = fit(max_time=share * seconds)
        line.append(f"{score(stopped):.3f} ({score(sample):.3f})")
    return line


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--workloads", nargs="+", default=_USUAL, metavar="NAME")
    options = parser.parse_args()
    require_data(parser, options.data)
    header = ["Workload", "Fit, s", "Estimate over true time", "Score"]
    header += [f"Stopped at {share:.0%} (sample)" for share in _SHARES]
    print(markdown(header, [row(name, options.data) for name in options.workloads]))


if __name__ == "__main__":
    main()
