"""scikit-learn's own installed SVM tests, run on our five kernel estimators.

Whatever fails there must be a difference that docs/migrating.md lists.
"""

import re
from pathlib import Path

import pytest
import sklearn
from problems import run_python

TABLE = Path(__file__).parents[2] / "docs" / "migrating.md"
REVIEWED_RELEASE = "1.9."

SWAP_AND_RUN = """
    import os, pytest, sklearn.svm, svmcore
    for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"):
        setattr(sklearn.svm, name, getattr(svmcore, name))
    pytest.main([
        "-qrfEp", "--tb=no", "-c", os.devnull, "-p", "no:cacheprovider", "-W", "ignore",
        "--pyargs", "sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse",
    ])
"""


@pytest.mark.skipif(
    not sklearn.__version__.startswith(REVIEWED_RELEASE),
    reason=f"the table names the tests of scikit-learn {REVIEWED_RELEASE}x",
)
def test_only_the_listed_differences_fail():
    printed = run_python(SWAP_AND_RUN)
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S*::(\w+)", printed, re.MULTILINE))
    assert printed.count("\nPASSED ") > 200, printed
    assert failed - set(re.findall(r"`(test_\w+)`", TABLE.read_text())) == set()
