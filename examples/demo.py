"""Train a classifier on scikit-learn's bundled images of digits, and score it."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import svmcore

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

classifier = svmcore.SVC(C=10, gamma=0.001).fit(X_train, y_train)

report, config = classifier.model_.report, svmcore.build_config()
print(f"svmcore {config['version']}, with {config['simd']} on {config['threads']} threads")
print(f"Trained on {len(y_train):,} images of 10 digits in {report.seconds * 1000:.0f} ms")
print(f"Status: {report.status}, with a gap of {report.gap:.1e} (tol is {report.tol:.0e})")
print(f"Support vectors: {len(classifier.support_)}")
print(f"Accuracy on {len(y_test)} other images: {classifier.score(X_test, y_test):.1%}")
