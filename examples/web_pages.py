"""Sort companies' web pages into 105 industries, and leave the doubtful pages to a person.

Data: Industry Sector, by A. McCallum and K. Nigam (1998), as prepared by J. Rennie. These are the
files sector.scale and sector.t.scale of the LIBSVM data collection: sparse rows of tf-idf weights.
"""

import matplotlib.pyplot as plt
import numpy as np
from common import Stopwatch, command_line, save
from sklearn.metrics import balanced_accuracy_score

from svmcore import SVCCV
from svmcore.io import read_libsvm

args = command_line(__doc__, "train", "test")
train = read_libsvm(args.train)
X, y = train
X_test, y_test = read_libsvm(args.test, like=train)  # with as many columns as the training file
last = round(105 * args.fraction)
X, y = X[y <= last], y[y <= last]
X_test, y_test = X_test[y_test <= last], y_test[y_test <= last]
print(f"Industry Sector: {len(y):,} pages to train on, {len(y_test):,} held out")
print(f"{last} industries; {X.shape[1]:,} words, of which a page has {X.nnz / len(y):.0f}")

# Industries have from 10 to 80 pages. Balanced weights give the small ones an equal say.
clock = Stopwatch()
search = SVCCV(Cs=[1, 10, 100], kernel="linear", cv=3, class_weight="balanced", probability=True)
search.fit(X, y)
clock.report("training", f"C = {search.best_params_['C']}")

chances = search.predict_proba(X_test)
ranking = search.classes_[np.argsort(-chances, axis=1)]
right = ranking[:, 0] == y_test
balanced = balanced_accuracy_score(y_test, ranking[:, 0])
clock.report("best guess", f"accuracy {right.mean():.1%}; mean over industries {balanced:.1%}")
in_three = (ranking[:, :3] == y_test[:, None]).any(axis=1)
clock.report("best three guesses", f"accuracy {in_three.mean():.1%}")

surest_first = np.argsort(-chances.max(axis=1))
pages = np.arange(1, len(y_test) + 1)
running_accuracy = np.cumsum(right[surest_first]) / pages
clock.report("surest 80% of pages", f"accuracy {running_accuracy[int(0.8 * len(pages))]:.1%}")

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.plot(100 * pages / len(pages), 100 * running_accuracy)
ax.set(xlabel="held-out pages sorted by the model, surest first, %", ylabel="accuracy on them, %")
ax.set_title("Most mistakes are among the doubtful pages")
ax.grid(alpha=0.3)
save(figure, args.picture)
