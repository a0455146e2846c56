"""docs/api.md is what tools/api_reference.py makes of today's docstrings."""

import pkgutil

import pytest

import svmcore
from tools import api_reference


def test_the_page_is_current():
    pytest.importorskip("distributed")
    committed = api_reference.PAGE.read_text(encoding="utf-8")
    assert committed.splitlines() == api_reference.reference().splitlines(), "Run `make docs`."


def test_no_public_subpackage_is_left_out():
    public = {
        found.name for found in pkgutil.iter_modules(svmcore.__path__) if found.name[0] != "_"
    }
    assert public == {*api_reference.SUBPACKAGES, "cli"}


def test_a_function_becomes_markdown():
    def scale(x: float, _learned=None, *, by: float = 2.0, **options) -> float:
        """x * by, as `x * by`. See docs/models.md.

        Parameters
        ----------
        x, by : float
            Numbers that
            are <finite>.
        **options

        Returns
        -------
        float
        """

    assert list(api_reference.entry("svmcore.scale", scale, {})) == [
        "### `svmcore.scale`",
        "```text\nscale(x, *, by=2.0, **options)\n```",
        r"x \* by, as `x * by`. See [models.md](models.md).",
        "**Parameters**",
        "- `x`, `by` (float): Numbers that are \\<finite>.\n- `**options`",
        "**Returns**",
        "- float",
    ]


def test_a_class_shows_nothing_that_is_private_or_scikit_learns():
    def page(kind, titles):
        return "\n".join(api_reference.entry(f"svmcore.{kind.__name__}", kind, titles))

    svc = page(svmcore.SVC, {})
    for shown in ("SVC(*, C=1.0,", "- `support_`: ", "- `predict_proba(X)`: "):
        assert shown in svc
    for hidden in ("`score(", "`get_params(", "set_fit_request", "`_gamma`"):
        assert hidden not in svc
    assert "Model(" not in page(svmcore.Model, {})

    rbf, base = svmcore.kernels.RBF, {svmcore.kernels.Kernel: "svmcore.kernels.Kernel"}
    assert "`on(columns)`" in page(rbf, {})
    assert "`on(columns)`" not in page(rbf, base)


def test_a_regressor_on_a_cluster_shows_no_method_of_the_classifiers():
    pytest.importorskip("distributed")
    methods = api_reference.sections_of(svmcore.distributed.SVR, svmcore.SVR)["Methods"]
    names = {text.split("(")[0].strip("`") for text in methods}
    assert names == {"fit", "from_model", "predict", "score", "set_params"}
