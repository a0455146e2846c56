"""Learn the kernel for a raw table, beside one width for all columns and gradient boosting.

Data: California's districts in the census of 1990, by R. K. Pace and R. Barry (1997), from StatLib.
The CSV file has a header, eight columns of numbers and then the median value of a house.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import Stopwatch, command_line, sample, save
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmcore import SVRCV, CellSVR, plot
from svmcore.io import read_csv

NAMES = ["longitude", "latitude", "age", "rooms", "bedrooms", "population", "households", "income"]

args = command_line(__doc__, "districts")
table, dollars = sample(read_csv(args.districts), args.fraction)
# The columns stay in their own units, and two of noise join them.
frame = pd.DataFrame(table, columns=NAMES)
frame[["noise", "more noise"]] = np.random.default_rng(1).normal(0, 1000, (len(frame), 2))
X, X_test, y, y_test = train_test_split(frame, dollars / 1000, random_state=0)
print(f"Pace and Barry's California districts: {len(y):,} to train on, {len(y_test):,} held out")

learnt = CellSVR()
models = {
    "one width, standardised": make_pipeline(StandardScaler(), SVRCV(cv=3, halving=True)),
    "gradient boosting": HistGradientBoostingRegressor(max_iter=1000, random_state=0),
    "learnt scales": learnt,
}
clock = Stopwatch()
for name, model in models.items():
    clock.report(name, f"R² {model.fit(X, y).score(X_test, y_test):.3f}")
print(f"It chose {learnt.best_params_}.")

figure, ax = plt.subplots(figsize=(6.4, 4), layout="constrained")
plot.feature_importances(learnt, ax=ax).set_title("Prices change fastest with the place")
save(figure, args.picture)
