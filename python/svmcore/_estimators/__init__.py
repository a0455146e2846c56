"""The scikit-learn estimators: thin adapters over training and `Model`."""
