"""The ideas behind an SVM, on generated points: margins, kernels, overfitting and the bounds."""

import matplotlib.pyplot as plt
import numpy as np
from common import Stopwatch, command_line, save
from matplotlib.axes import Axes
from sklearn.datasets import make_blobs, make_circles, make_moons

from svmcore import SVC, SVCCV, diagnostics, plot
from svmcore.kernels import Polynomial
from svmcore.model_selection import leave_one_out

args = command_line(__doc__)
POINTS = 10_100
train, test = np.arange(100), np.arange(100, round(args.fraction * POINTS))
print(f"Generated points: {len(train)} to train on, {len(test):,} held out")
figure, axes = plt.subplots(3, 3, figsize=(9, 8.6), layout="constrained")
clock = Stopwatch()


def show(name: str, model: SVC | SVCCV, X: np.ndarray, y: np.ndarray, ax: Axes) -> None:
    """Train the model, score it and draw it."""
    model.fit(X[train], y[train])
    trained, held_out = 1 - model.score(X[train], y[train]), 1 - model.score(X[test], y[test])
    clock.report(name, f"error {held_out:.1%} held out, {trained:.0%} in training")
    plot.boundary(model, X[train], y[train], ax=ax)
    ax.set(title=f"{name}: {held_out:.1%} error", xticks=[], yticks=[], xlabel="", ylabel="")
    ax.legend().remove()  # the panels share one


# A hard margin (C = ∞) obeys every point, even a stray one. A soft margin can pay to ignore it.
X, y = make_blobs(POINTS, centers=[(-2, 0), (2, 0)], cluster_std=0.6, random_state=1)
show("hard margin", SVC(kernel="linear", C=np.inf), X, y, axes[0, 0])
X[0], y[0] = (1.5, 1.5), 0
show("hard, one stray point", SVC(kernel="linear", C=np.inf), X, y, axes[0, 1])
show("soft, one stray point", SVC(kernel="linear", C=0.1), X, y, axes[0, 2])

# The kernel trick: (x·z)² is the dot product of the features (x₁², x₂², √2 x₁x₂). In those a line
# can separate two rings, and the kernel finds it without ever computing them.
X, y = make_circles(POINTS, noise=0.1, factor=0.4, random_state=0)
show("linear kernel", SVC(kernel="linear"), X, y, axes[1, 0])
implicit = SVC(kernel=Polynomial(degree=2, gamma=1, coef0=0), C=10, tol=1e-8)
show("quadratic kernel", implicit, X, y, axes[1, 1])
lifted = np.column_stack([X**2, np.sqrt(2) * X[:, 0] * X[:, 1]])
explicit = SVC(kernel="linear", C=10, tol=1e-8).fit(lifted[train], y[train])
difference = np.abs(explicit.decision_function(lifted) - implicit.decision_function(X)).max()
clock.report("explicit features", f"f(x) differs from the kernel's by {difference:.0e} at most")
for label, marker in enumerate("os"):
    axes[1, 2].scatter(*lifted[train][y[train] == label, :2].T, s=20, marker=marker)
axes[1, 2].set(title="the same points at $(x_1^2, x_2^2)$", xticks=[], yticks=[])

# A wide RBF kernel cannot follow the data, and a narrow one learns the noise by heart.
X, y = make_moons(POINTS, noise=0.25, random_state=0)
fits = {"underfit": SVC(gamma=0.02), "cross-validated": SVCCV(), "overfit": SVC(C=100, gamma=50)}
for (name, model), ax in zip(fits.items(), axes[2], strict=True):
    show(name, model, X, y, ax)

# One fit bounds the leave-one-out error from above, with no held-out points.
for name, model in fits.items():
    bounds = diagnostics.bounds(model, X[train], y[train])
    error = leave_one_out(model, X[train], y[train]).error
    chain = f"{error:.0%} ≤ ξα {bounds.xi_alpha:.0%} ≤ support vectors {bounds.support_share:.0%}"
    clock.report(f"bounds, {name}", f"leave-one-out {chain}")

figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
save(figure, args.picture)
