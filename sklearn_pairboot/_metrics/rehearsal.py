"""Finding a malformed metric of the user's before any model is fitted for it."""

import numpy as np

from .._cohort.outcome import Outcome
from .._counts import Array
from .._predict.model import PREDICT
from .._predict.precomputed import Precomputed
from .._warning_filters import gathered
from .base import Metric
from .own import MalformedMetricError

_ROWS = 11
_WIDTHS = range(2, 10)


def rehearse(metric: Metric, outcome: Outcome) -> None:
    """Raise if its function returns the wrong shape for made-up predictions of every likely shape.

    Any other error may be the fault of those predictions, and is left for the real ones to show.
    """
    if not metric.traits.is_users or metric.traits.is_replayed or len(outcome.values) < _ROWS:
        return
    some = outcome.take(np.arange(_ROWS))
    if metric.traits.methods == PREDICT:
        # A regressor may predict several numbers a row, such as quantiles.
        is_column = some.classes is None and some.values.ndim == 1
        others = [np.tile(some.values[:, None], width) for width in _WIDTHS if is_column]
        guesses = [some.values, *others]
    elif some.classes is not None:
        risks = np.random.default_rng(0).dirichlet(np.ones(some.n_classes), _ROWS)
        guesses = [risks[:, 1] if some.is_binary else risks]
    else:
        return
    first = _error(metric, some, guesses[0])
    if isinstance(first, MalformedMetricError) and all(
        _error(metric, some, g) for g in guesses[1:]
    ):
        raise first


def _error(metric: Metric, outcome: Outcome, predictions: Array) -> Exception | None:
    try:
        with gathered():
            metric.predict_all([Precomputed("", predictions)] * 2, outcome)
    except Exception as error:  # noqa: BLE001
        return error
    return None
