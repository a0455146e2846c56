"""Find arrhythmia in ECG records that have gaps, and show the patients behind one prediction.

Data: Arrhythmia, by H. A. Guvenir, B. Acar and H. Muderrisoglu, from the UCI Machine Learning
Repository. Each CSV row has 279 measurements, with ? for a missing one, then the class: 1 is
normal. This is a lesson, not a medical tool.
"""

import matplotlib.pyplot as plt
import numpy as np
from common import Stopwatch, command_line, sample, save
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from svmcore import SVCCV, diagnostics
from svmcore.io import read_csv

args = command_line(__doc__, "records")
X, classes = sample(read_csv(args.records, target=-1, fill_missing=True), args.fraction)
y = np.where(classes == 1, "normal", "arrhythmia")
complete = ~np.isnan(X).any(axis=1)
print(f"UCI Arrhythmia: {len(y)} patients, each held out once. Only {complete.sum()} have no gap.")
clock = Stopwatch()
clock.report("always normal", f"accuracy {np.mean(y == 'normal'):.1%}")

# A kernel needs every value, and dropping the incomplete rows would leave too few. So fill each
# gap with the training median, and add a column that tells the model where there was one.
model = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), MinMaxScaler(), SVCCV())
right = cross_val_predict(model, X, y, cv=StratifiedKFold(5)) == y
clock.report("gaps filled", f"accuracy {right.mean():.1%}")

# f(x) is a sum over support vectors, so a prediction can be traced to the patients who made it.
patient, others, their_labels = X[-1], X[:-1], y[:-1]
why = diagnostics.explain(model.fit(others, their_labels), patient, top=8)
print(f"\nA held-out patient ({y[-1]}) is called {why.prediction}, by a sum of {why.value:.2f}:")
names = [f"training row {row}: {y[row]}, age {X[row, 0]:.0f}" for row in why.rows]
names += ["all other support vectors", "intercept"]
terms = [*why.contributions, why.rest, why.intercept]
for name, term in zip(names, terms, strict=True):
    print(f"  {term:+6.2f}  {name}")

figure, ax = plt.subplots(figsize=(7, 4.4), layout="constrained")
colours = ["C0" if y[row] == "normal" else "C3" for row in why.rows] + ["grey", "grey"]
ax.barh(names, terms, color=colours)
ax.axvline(0, color="black", linewidth=0.8)
ax.set_title(f"The terms of one prediction add up to {why.value:.2f}")
ax.set_xlabel(f"← for {why.rival}      for {why.prediction} →")
ax.invert_yaxis()
save(figure, args.picture)
