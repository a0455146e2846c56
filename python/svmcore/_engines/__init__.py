"""The engines, which solve a training set's subproblems. They know nothing of estimators."""
