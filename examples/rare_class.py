"""From a data frame with a rare class to a small model that onnxruntime serves.

One district in twenty has a median house value at the survey's cap. Which ones?

Data: california_housing.csv, from the 1990 US census, by R. K. Pace and R. Barry (1997).
"""

import timeit

import matplotlib.pyplot as plt
import onnxruntime
import pandas as pd
from common import Stopwatch, command_line, save
from sklearn.metrics import PrecisionRecallDisplay, f1_score, precision_score, recall_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmcore import SVC, SVCCV
from svmcore.io import to_onnx

args = command_line(__doc__, "data")
frame = pd.read_csv(args.data).sample(frac=args.fraction, random_state=0)
is_dear = frame.pop(frame.columns[-1]) >= 500_000
X, X_test, y, y_test = train_test_split(frame, is_dear, stratify=is_dear, random_state=0)
print(f"California: {len(X)} districts to learn from, of which {y.mean():.1%} are at the cap")

clock = Stopwatch()
figure, axes = plt.subplots(figsize=(6.5, 5), layout="constrained")


def judge(name: str, predicted: object, marker: str) -> None:
    recall, precision = recall_score(y_test, predicted), precision_score(y_test, predicted)
    f1 = f1_score(y_test, predicted)
    clock.report(name, f"F1 {f1:.3f}: recall {recall:.1%}, precision {precision:.1%}")
    axes.plot(recall, precision, marker, markersize=9, label=name, zorder=3)


# Accuracy would reward a model that always says no. Average precision judges the ranking, and the
# threshold is then tuned for F1 on the values that the folds have already computed.
scaler = StandardScaler().fit(X)
search = SVCCV(scoring="average_precision", threshold="tune").fit(scaler.transform(X), y)
model = search.model_
judge("threshold 0", model.with_threshold(0).predict(scaler.transform(X_test)), "s")
judge("tuned threshold", model.predict(scaler.transform(X_test)), "o")

# The compressed model keeps the threshold, and becomes the last step of a pipeline.
small = model.compress(40, scaler.transform(X))
kept = f"{small.report.held_out_agreement:.1%} of the labels"
clock.report("compression", f"{len(small.support)} of {len(model.support)} vectors keep {kept}")
pipeline = make_pipeline(scaler, SVC.from_model(small))

# Serving needs only the graph and onnxruntime. `to_onnx(pipeline, "model.onnx")` writes a file.
graph = to_onnx(pipeline).SerializeToString()
session, rows = onnxruntime.InferenceSession(graph), X_test.to_numpy("float32")
[served] = session.run(["prediction"], {"X": rows})
judge("compressed, in onnxruntime", served, "*")
seconds = min(timeit.repeat(lambda: session.run(None, {"X": rows[:1]}), number=1, repeat=200))
clock.report("one row", f"{1e6 * seconds:.0f} µs, from a graph of {len(graph) / 1000:.0f} kB")

for name, each in {"exact": model, "compressed": small}.items():
    values = each.decision_function(scaler.transform(X_test))
    PrecisionRecallDisplay.from_predictions(y_test, values, name=name, ax=axes)
axes.set(title="Districts at the cap", xlabel="recall", ylabel="precision", aspect="auto")
save(figure, args.picture)
