"""Predict house prices by least squares, by ridge regression and by support vector regression.

Data: California's districts in the census of 1990, by R. K. Pace and R. Barry (1997), from StatLib.
The CSV file has a header and the columns longitude, latitude, age, rooms, bedrooms, population,
households, income and value. Values are capped at $500,001.
"""

import matplotlib.pyplot as plt
import numpy as np
from common import Stopwatch, command_line, sample, save
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler

from svmcore import SVRCV, LeastSquares, Ridge
from svmcore.io import read_csv


def features(districts: np.ndarray) -> np.ndarray:
    """Totals say more when divided by the households, and their long tails call for logarithms."""
    place_and_age, totals, households, income = np.split(districts, [3, 6, 7], axis=1)
    return np.hstack([place_and_age, np.log(totals / households), np.log(households), income])


args = command_line(__doc__, "districts")
table, dollars = sample(read_csv(args.districts), args.fraction)
districts, districts_test, y, y_test = train_test_split(table, dollars / 1000, random_state=0)
print(f"Pace and Barry's California districts: {len(y):,} to train on, {len(y_test):,} held out")
scaler = StandardScaler().fit(features(districts))
X, X_test = scaler.transform(features(districts)), scaler.transform(features(districts_test))

models = {
    "least squares": LeastSquares(),
    # With many rows and eight features there is little overfitting for a penalty to prevent.
    "ridge": GridSearchCV(Ridge(), {"C": [0.001, 0.01, 0.1, 1]}),
    # With a kernel, ridge regression keeps every row. SVR keeps those outside its tube.
    "ridge, RBF kernel": GridSearchCV(Ridge(kernel="rbf", tol=1e-3), {"C": [0.3, 3, 30]}, cv=2),
    # SVRCV takes its ranges from the spread of X and y. Halving starts on a few rows.
    "SVR, RBF kernel": SVRCV(cv=3, halving=True),
}
clock = Stopwatch()
predictions = {}
for name, model in models.items():
    predicted = predictions[name] = model.fit(X, y).predict(X_test)
    r2, error = r2_score(y_test, predicted), mean_absolute_error(y_test, predicted)
    clock.report(name, f"R² {r2:.3f}, mean error ${1000 * error:,.0f}")
print(f"SVR keeps {len(models['SVR, RBF kernel'].support_):,} of the rows.")

figure, (*scatters, chart) = plt.subplots(1, 3, figsize=(11, 3.8), layout="constrained")
for ax, name in zip(scatters, ("least squares", "SVR, RBF kernel"), strict=True):
    ax.scatter(y_test, predictions[name], s=3, alpha=0.3, linewidths=0)
    ax.axline((0, 0), slope=1, color="black", linewidth=0.8)
    ax.set(title=name, xlabel="held-out value, $1,000", ylabel="predicted", ylim=(-50, 650))
places = districts_test[:, :2].T
dots = chart.scatter(*places, s=4, c=predictions["SVR, RBF kernel"], vmin=50, vmax=500)
chart.set(title="SVR's predictions", xlabel="longitude", ylabel="latitude")
figure.colorbar(dots, extend="both", label="$1,000")
save(figure, args.picture)
