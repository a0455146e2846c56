"""Each estimator spells out its parameters for editors to show. They agree with `Options`."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import svmcore
from svmcore._spec.options import PARAMETERS, TASK_SPECIFIC, Options
from svmcore._spec.tasks import TASKS

ESTIMATORS = [name for name in svmcore.__all__ if hasattr(getattr(svmcore, name), "fit")]
# As in scikit-learn.
OWN_DEFAULTS = {"LinearSVC": {"max_iter", "multi_class"}, "LinearSVR": {"max_iter"}}
OWN_DEFAULTS |= {"SVC": {"multi_class"}, "SVCCV": {"multi_class"}}
OWN_DEFAULTS |= {"CellSVC": {"cell_size"}, "CellSVR": {"cell_size"}}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_has_the_defaults_of_its_task(name):
    estimator = getattr(svmcore, name)()
    own, usual = estimator._options(), Options.checked(estimator._task)
    differing = {key for key in PARAMETERS if getattr(own, key) != getattr(usual, key)}
    assert differing == OWN_DEFAULTS.get(name, set())
    assert TASK_SPECIFIC & estimator.get_params().keys() <= set(usual.task.options)


@pytest.mark.parametrize("task", TASKS)
def test_train_has_the_defaults_of_each_task(task):
    defaults = svmcore.train.__kwdefaults__
    given = {name: defaults[name] for name in defaults.keys() & PARAMETERS.keys()}
    assert Options.checked(task, **given) == Options.checked(task)
    assert set(TASKS[task].options) <= PARAMETERS.keys()


def test_train_hands_on_each_of_its_options():
    tree = ast.parse(inspect.getsource(svmcore.train))
    passed = {node.arg for node in ast.walk(tree) if isinstance(node, ast.keyword)}
    assert svmcore.train.__kwdefaults__.keys() & PARAMETERS.keys() <= passed


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_docstring_in_the_source_gives_every_parameter_and_its_default(name):
    estimator = getattr(svmcore, name)
    source = Path(inspect.getfile(estimator.__init__)).read_text(encoding="utf-8")
    [written] = [node for node in ast.parse(source).body if getattr(node, "name", "") == name]
    listed = re.findall(r"(?m)^(\w+) : .*, default=(.*)\n {4}\S", ast.get_docstring(written))
    parameters = inspect.signature(estimator).parameters.values()
    assert listed == [(each.name, repr(each.default)) for each in parameters]
