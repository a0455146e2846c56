"""Learn what is normal from normal rows alone, and raise alarms at a chosen rate.

The model sees only benign tumours. It has to notice the malignant ones without ever having met one.

Data: Breast Cancer Wisconsin (Diagnostic), by W. Wolberg, N. Street and O. Mangasarian, from the
UCI Machine Learning Repository. It comes with scikit-learn. This is a lesson, not a medical tool.
"""

import matplotlib.pyplot as plt
import numpy as np
from common import Stopwatch, command_line, sample, save
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from svmcore import OneClassSVM

FALSE_ALARMS = 0.05

args = command_line(__doc__)
X, benign = sample(load_breast_cancer(return_X_y=True), args.fraction)
normal, new_normal = np.array_split(X[benign == 1], [2 * benign.sum() // 3])
scaler = StandardScaler().fit(normal)
normal, new_normal, anomalous = map(scaler.transform, (normal, new_normal, X[benign == 0]))
print(f"{len(normal)} normal rows to learn from; {len(new_normal)} more, and {len(anomalous)} not")

clock = Stopwatch()
detector = OneClassSVM(nu=FALSE_ALARMS).fit(normal)

# nu bounds the share of the training rows outside the region, but new rows fall outside more often.
# Values of rows that were held out show where the edge has to lie for the rate that is wanted.
held_out = cross_val_predict(detector, normal, cv=10, method="decision_function")
threshold = float(np.quantile(held_out, FALSE_ALARMS))
model = detector.model_.with_threshold(threshold)

for name, each in {"the edge from nu": detector.model_, "the held-out threshold": model}.items():
    false, caught = (np.mean(each.predict(rows) == -1) for rows in (new_normal, anomalous))
    clock.report(name, f"{false:.1%} false alarms, {caught:.1%} of the anomalies caught")
usual, odd = model.decision_function(new_normal), model.decision_function(anomalous)
area = roc_auc_score([1] * len(usual) + [0] * len(odd), np.append(usual, odd))
clock.report("ranking", f"ROC AUC {area:.3f}")

figure, axes = plt.subplots(figsize=(7.5, 4.4), layout="constrained")
bins = np.histogram_bin_edges(np.append(usual, odd), 40).tolist()
axes.hist(usual, bins, color="grey", alpha=0.6, label="new normal rows")
axes.hist(odd, bins, color="C3", alpha=0.6, label="anomalies")
axes.axvline(0, color="black", linestyle=":", label="the edge from nu")
axes.axvline(threshold, color="black", label="the held-out threshold")
axes.set(title="Alarms are raised left of a line", xlabel="f(x)", ylabel="rows")
axes.legend()
save(figure, args.picture)
