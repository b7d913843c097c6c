"""The only private scikit-learn names in use. Without them, scorers are replayed as callables."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sklearn.metrics import get_scorer, make_scorer

_SCORER_TYPE = type(make_scorer(max))


class ScorerParts(NamedTuple):
    """The arguments of ``make_scorer``."""

    function: Callable[..., Any]
    sign: int
    kwargs: dict[str, Any]
    methods: tuple[str, ...]
    requests: dict[str, str]
    """Parameters, and the metadata that ``set_score_request`` has asked for them."""
    declines_weights: bool
    """Whether it has asked that the scores not be weighted by ``sample_weight``."""


def function_of(name: str) -> Any:
    """The function behind a scorer's name."""
    parts = take_apart(get_scorer(name))
    return parts and parts.function


def take_apart(scorer: Any) -> ScorerParts | None:
    """What `scorer` was made from, if ``make_scorer`` made it."""
    if type(scorer) is not _SCORER_TYPE:  # a subclass may score in its own way
        return None
    try:
        methods = scorer._response_method or "predict"
        methods = (methods,) if isinstance(methods, str) else tuple(methods)
        made_from = scorer._score_func, scorer._sign, dict(scorer._kwargs), methods
    except AttributeError:
        return None
    is_set = hasattr(scorer, "_metadata_request")
    asked = scorer.get_metadata_routing().score.requests if is_set else {}
    requests = {name: name if alias is True else alias for name, alias in asked.items() if alias}
    if requests.get("sample_weight") == "sample_weight":
        del requests["sample_weight"]  # every metric gets those
    declines_weights = "sample_weight" in requests or asked.get("sample_weight") is False
    return ScorerParts(*made_from, requests, declines_weights)
