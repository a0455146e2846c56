"""Filter spam, which is the rare class: move the boundary by class weights, or by probabilities.

Data: the SMS Spam Collection v.1 of T. Almeida and J. Gómez Hidalgo, from the UCI Machine Learning
Repository. The TSV file has a header and the columns label (ham or spam) and text.
"""

import matplotlib.pyplot as plt
import numpy as np
from common import Stopwatch, command_line, sample, save
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split

from svmcore import SVC, SVCCV
from svmcore.io import read_csv


def outcome(blocked: np.ndarray, is_spam: np.ndarray) -> str:
    caught, lost = blocked[is_spam].mean(), blocked[~is_spam].mean()
    return f"catches {caught:.1%} of spam, blocks {lost:.2%} of real messages"


args = command_line(__doc__, "messages")
table, labels = sample(read_csv(args.messages), args.fraction)
# Spam repeats itself. A copy on each side of the split would flatter the score.
distinct, rows = np.unique(table[:, 0], return_index=True)
is_spam = labels[rows] == "spam"
texts, texts_test, y, y_test = train_test_split(distinct, is_spam, stratify=is_spam, random_state=0)
print(f"SMS Spam Collection: {len(y):,} to train on, {len(y_test):,} held out, {y.mean():.0%} spam")

bag = TfidfVectorizer(sublinear_tf=True)
X, X_test = bag.fit_transform(texts), bag.transform(texts_test)

clock = Stopwatch()
search = SVCCV(kernel="linear", scoring="average_precision", probability=True).fit(X, y)
clock.report("choosing C", f"C = {search.best_params_['C']}")

# A class's weight multiplies C for its rows: it is the price of a mistake on that class.
for name, weights in {"equal weights": None, "balanced weights": "balanced"}.items():
    model = SVC(kernel="linear", class_weight=weights, **search.best_params_).fit(X, y)
    clock.report(name, outcome(model.predict(X_test), y_test))

# With probabilities one model serves any prices. If a lost message is as bad as nine spams that
# get through, block above 90%.
chance = search.predict_proba(X_test)[:, 1]
for threshold in (0.1, 0.5, 0.9):
    clock.report(f"probability over {threshold:.0%}", outcome(chance > threshold, y_test))

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.hist([chance[~y_test], chance[y_test]], 10, range=(0, 1), log=True, label=["real", "spam"])
ax.set(xlabel="predicted probability of spam", ylabel="held-out messages")
ax.set_title("Few messages leave the filter in doubt")
ax.legend()
save(figure, args.picture)
