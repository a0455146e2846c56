"""Tell good film reviews from bad ones by their words, with the hinge and the logistic loss.

Data: 2,000 reviews, the polarity dataset v2.0 of B. Pang and L. Lee (2004). The TSV file has a
header and the columns label (pos or neg), id and text.
"""

import matplotlib.pyplot as plt
import numpy as np
from common import Stopwatch, command_line, sample, save
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, train_test_split

from svmcore import LinearSVC, LogisticRegression, diagnostics, plot
from svmcore.io import read_csv

args = command_line(__doc__, "reviews")
table, labels = sample(read_csv(args.reviews, ignore="id"), args.fraction)
texts, texts_test, y, y_test = train_test_split(
    table[:, 0], labels, stratify=labels, random_state=0
)
print(f"Pang and Lee's film reviews: {len(y):,} to train on, {len(y_test)} held out")

# A bag of words: one sparse column for each word, which says whether the review uses it.
bag = TfidfVectorizer(binary=True, min_df=3)
X, X_test = bag.fit_transform(texts), bag.transform(texts_test)
words = bag.get_feature_names_out()

clock = Stopwatch()
models = {}
for loss, model in {"hinge": LinearSVC(loss="hinge"), "logistic": LogisticRegression()}.items():
    search = GridSearchCV(model, {"C": [0.1, 0.3, 1, 3, 10, 30, 100]}).fit(X, y)
    models[loss] = search.best_estimator_
    accuracy = search.score(X_test, y_test)
    clock.report(loss, f"accuracy {accuracy:.1%}, with C = {search.best_params_['C']}")

# The hinge is flat beyond the margin. The logistic loss never is, and gives probabilities instead.
unused = diagnostics.margins(models["hinge"], X, y).counts["outside"]
clock.report("hinge, beyond the margin", f"{unused} training reviews, which do not shape w")
certainty = models["logistic"].predict_proba(X_test).max(axis=1)
sure = certainty >= np.median(certainty)
accuracy = models["logistic"].score(X_test[sure], y_test[sure])
clock.report("logistic, surest half", f"accuracy {accuracy:.1%}")

figure, axes = plt.subplots(1, 3, figsize=(11, 4.4), layout="constrained")
plot.losses("classification", ax=axes[0])
for ax, (loss, model) in zip(axes[1:], models.items(), strict=True):
    weights = model.coef_[0]  # positive speaks for classes_[1], which is "pos"
    heaviest = np.argsort(weights)[np.r_[:10, -10:0]]
    ax.barh(words[heaviest], weights[heaviest], color=["C3"] * 10 + ["C0"] * 10)
    ax.set(title=f"The heaviest words: {loss}", xlabel="weight", ymargin=0.01)
save(figure, args.picture)
