"""Turn a margin into a risk of cancer, and check that the risks come true at the stated rate.

Data: Breast Cancer Wisconsin (Diagnostic), by W. Wolberg, N. Street and O. Mangasarian, from the
UCI Machine Learning Repository. It comes with scikit-learn. This is a lesson, not a medical tool.
"""

import matplotlib.pyplot as plt
import numpy as np
from common import Stopwatch, command_line, sample, save
from scipy.special import expit
from sklearn.calibration import CalibrationDisplay
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmcore import SVCCV

args = command_line(__doc__)
X, benign = sample(load_breast_cancer(return_X_y=True), args.fraction)
y = benign == 0
print(f"Wisconsin breast cancer: {len(y)} tumours, {y.sum()} malignant, each held out once")

# The data is small, so five models take turns. Each scales the features, chooses C and gamma and
# fits its probabilities without the tumours that it is judged on.
clock = Stopwatch()
model = make_pipeline(StandardScaler(), SVCCV(probability=True))
margin, risk = np.empty(len(y)), np.empty(len(y))
for train, test in StratifiedKFold(5).split(X, y):
    model.fit(X[train], y[train])
    margin[test] = model.decision_function(X[test])
    risk[test] = model.predict_proba(X[test])[:, 1]
clock.report("diagnosis", f"accuracy {np.mean((risk > 0.5) == y):.1%}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
bins = np.histogram_bin_edges(margin, 30)
left.hist(margin[~y], bins, color="grey", alpha=0.6, label="benign")
left.hist(margin[y], bins, color="C3", alpha=0.6, label="malignant")
left.set(title="Decision values", xlabel="f(x)", ylabel="held-out tumours")
left.legend()

# A margin has no unit. Squashed into (0, 1) it looks like a probability, but is none.
for name, chance in {"squashed margin": expit(margin), "predict_proba": risk}.items():
    brier, loss = brier_score_loss(y, chance), log_loss(y, chance)
    clock.report(name, f"Brier score {brier:.3f}, log loss {loss:.3f}")
    CalibrationDisplay.from_predictions(y, chance, n_bins=5, name=name, ax=right)
right.set(title="Calibration", xlabel="stated risk", ylabel="share that was malignant")
save(figure, args.picture)
