"""Which of a call's metadata goes to the training, to the splitter and to each scorer.

A search stands for both `GridSearchCV` and the estimator inside it. So the requests that are set
on the search are routed as that estimator's would be.
"""

import inspect
from dataclasses import dataclass
from typing import Any

import sklearn
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from .._base._advice import Advice
from .._base._types import Column, Estimator
from ._metrics import Scorer, deciding_metric, named_metrics


@dataclass(frozen=True)
class Routed:
    sample_weight: Any  # for the training
    split: dict[str, Any]
    score: dict[str, dict[str, Any]]  # by metric; one that is missing follows the training


def _calls(callee: str, *callers: str) -> MethodMapping:
    mapping = MethodMapping()
    for caller in callers:
        mapping.add(caller=caller, callee=callee)
    return mapping


def _settled(search: Any, method: str) -> MetadataRequest:
    """Those of the search's own requests for a method that have been set."""
    settled = MetadataRequest(owner=type(search).__name__)
    for name, alias in getattr(search._get_metadata_request(), method).requests.items():
        if alias is not None:
            getattr(settled, method).add_request(param=name, alias=alias)
    return settled


def _scorer_requests(search: Any) -> dict[str, Any]:
    """By metric, where there are any. A scorer's name or a plain function cannot state them."""
    requests = {
        name: _settled(search, "score") if metric is None else get_routing_for_object(metric)
        for name, metric in named_metrics(search.scoring).items()
    }
    return {n: r for n, r in requests.items() if isinstance(r, MetadataRouter) or r.score.requests}


def router_of(search: Any) -> MetadataRouter:
    router = MetadataRouter(owner=type(search).__name__)
    training, scorers = _settled(search, "fit"), _scorer_requests(search)
    deciding = deciding_metric(named_metrics(search.scoring), search.refit)
    router.add(estimator=training, method_mapping=_calls("fit", "fit"))
    router.add(splitter=search.cv, method_mapping=_calls("split", "fit"))
    for name, requests in scorers.items():
        callers = ("fit", "score") if name == deciding else ("fit",)
        router.add(**{f"scorer_{name}": requests}, method_mapping=_calls("score", *callers))
    # What is left is an error to an enclosing router while it is unset, but not in a direct call.
    own = search._get_metadata_request()
    for name in ("groups", *training.fit.requests):
        own.fit.requests.pop(name, None)
    renamed = isinstance(own.score.requests.get("sample_weight"), str)
    if deciding in scorers and (named_metrics(search.scoring)[deciding] is None or not renamed):
        # The scorer decides. `Pipeline.score` needs a taker for the name even without weights.
        own.score.add_request(param="sample_weight", alias=True)
    return router.add_self_request(own)


def _is_routing(search: Estimator, method: str, extra: dict[str, object]) -> bool:
    enabled: bool = sklearn.get_config()["enable_metadata_routing"]
    if extra and not enabled:
        raise ValueError(
            f"Passing extra keyword arguments to {type(search).__name__}.{method} is only "
            f"supported if enable_metadata_routing=True, but it got {sorted(extra)}."
        )
    return enabled


def route_fit(
    search: Any, sample_weight: Column | None, groups: Column | None, extra: dict[str, object]
) -> Routed:
    if not _is_routing(search, "fit", extra):
        return Routed(sample_weight, {"groups": groups}, {})
    router, own = router_of(search), _settled(search, "fit").fit.requests
    params = {"sample_weight": sample_weight, "groups": groups} | extra
    given = {name: value for name, value in params.items() if value is not None}
    for name, alias in own.items():  # a direct call may use the argument in place of its alias
        unclaimed = name in given and not router.consumes("fit", [name])
        if unclaimed and isinstance(alias, str) and alias not in given:
            given[alias] = given.pop(name)
    split = {}
    if hasattr(search.cv, "split") and not hasattr(search.cv, "get_metadata_routing"):
        split["groups"] = groups  # such a splitter cannot ask for them
        if not router.consumes("fit", ["groups"]):
            given.pop("groups", None)
    routed = process_routing(router, "fit", **given)
    training = routed["estimator"]["fit"]
    if "groups" in training:
        split["groups"] = training["groups"]
    return Routed(
        training.get("sample_weight") if "sample_weight" in own else sample_weight,
        split | dict(routed["splitter"]["split"]),
        {name: dict(routed[f"scorer_{name}"]["score"]) for name in _scorer_requests(search)},
    )


def route_score(
    search: Any, name: str, scorer: Scorer, sample_weight: Column | None, extra: dict[str, object]
) -> dict[str, Any]:
    """The keyword arguments for the deciding scorer."""
    if not _is_routing(search, "score", extra) or not (extra or name in _scorer_requests(search)):
        return weights_for(scorer, sample_weight)
    routed = process_routing(router_of(search), "score", sample_weight=sample_weight, **extra)
    options = dict(routed[f"scorer_{name}"]["score"])
    own = _settled(search, "score").score.requests.get("sample_weight")
    if named_metrics(search.scoring)[name] is None and isinstance(own, str):
        options = weights_for(scorer, sample_weight) | options
    return options


def weights_for(scorer: Scorer, sample_weight: Column | None) -> dict[str, Any]:
    """A scorer without requests gets the weights if it takes them."""
    if sample_weight is None:
        return {}
    if "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters:
        return {"sample_weight": sample_weight}
    Advice(f"The scorer {scorer!r} takes no sample_weight: it counts all rows alike.").warn()
    return {}
