"""From what the user passed to a checked cohort."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._cohort.cohort import Cohort, read_cohort
from .._cohort.columns import listing
from .._cohort.containers import frame_columns, is_frame
from .._cohort.dates import natural_periods
from .._cohort.outcome import Outcome, Unobserved, read_outcome
from .._cohort.pairing import check_pairing, count_rows
from .._counts import Array
from .._metrics.base import Metric
from .._metrics.scoring import refuse_mixed_outcomes
from .._predict.cells import free_outcome
from .._predict.model import Model
from .._predict.precomputed import Precomputed, refuse_missing_predictions
from .cells import refuse_by_row
from .columns import attach_columns


def indexable(X: Any) -> Any:
    """X in a container whose rows can be taken cheaply."""
    if sparse.issparse(X):
        return X if X.format == "csr" else X.tocsr()
    return plain_array(X)


def plain_array(data: Any) -> Any:
    """What only converts to an array, as that array; anything else as it is."""
    if hasattr(data, "__array__") and not hasattr(data, "__getitem__"):
        data = np.asarray(data)
    if isinstance(data, np.ndarray) and data.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass real and imaginary parts as columns.")
    return data


def record_features(estimator: Any, X: Any) -> None:
    """Set ``n_features_in_`` and ``feature_names_in_``, as far as X has them."""
    X = indexable(X)
    for name in ("n_features_in_", "feature_names_in_"):
        vars(estimator).pop(name, None)
    if len(getattr(X, "shape", ())) > 1:
        estimator.n_features_in_ = X.shape[1]
    elif isinstance(X, list | tuple) and isinstance(X[0], list | tuple | np.ndarray):
        estimator.n_features_in_ = len(X[0])
    if is_frame(X) and all(isinstance(name, str) for name, _ in frame_columns(X)):
        estimator.feature_names_in_ = np.array([name for name, _ in frame_columns(X)], dtype=object)


def named_predictions(X: Any, models: Sequence[Model]) -> dict[str, Any]:
    """The precomputed columns or else X, under the names that errors give them."""
    return {f"model {m.name!r}": m.data for m in models if isinstance(m, Precomputed)} or {"X": X}


def assemble_cohort(
    X: Any,
    y: Any,
    models: Sequence[Model],
    metrics: Sequence[Metric],
    pos_label: Any,
    labels: Any,
    design: Mapping[str, Any],
    score_params: Any,
    *,
    allows_for_time: bool,
    may_lack_predictions: bool = False,
) -> Cohort:
    """Check y and the `design` arguments of ``fit`` against each other, X and the metrics.

    `models` may be yet to be fitted.
    """
    given = [model for model in models if isinstance(model, Precomputed)]
    inputs = named_predictions(X, models)
    n_rows = count_rows(next(iter(inputs.values())), next(iter(inputs)))
    if not n_rows:
        raise ValueError("X has no rows: 0 sample(s).")
    _refuse_mixed_outcomes(metrics, y)
    if "counts" in design:
        refuse_by_row(metrics, int(design["counts"].sum()))
    own = next((o for metric in metrics if (o := metric.read_outcome(y)) is not None), None)
    if y is not None:
        inputs["y"] = y if own is None else own.paired_by(y)
    check_pairing(inputs, n_rows)
    if own is None:
        refuse_missing_predictions([] if may_lack_predictions else given)
    elif pos_label not in (None, 1) or labels is not None:
        raise ValueError(
            "pos_label and labels are for classes, and a censored y has none: 0 means censored. "
            "Name the cause in the metric, as in Brier(12, target=2)."
        )
    outcome = own or _read_outcome(y, n_rows, models, metrics, pos_label, labels)
    _check_weighting(metrics, models, design)
    cohort = read_cohort(outcome, inputs, **design)
    if allows_for_time and cohort.dates is not None:
        cohort.period = natural_periods(cohort.dates, cohort.sample.copies)
    paired = inputs | {name: data for name, data in design.items() if isinstance(data, pd.Series)}
    attach_columns(cohort, metrics, score_params, paired)
    for metric in metrics:
        metric.check_cohort(cohort.sample)
    return cohort


def _refuse_mixed_outcomes(metrics: Sequence[Metric], y: Any) -> None:
    refuse_mixed_outcomes(metrics)
    plain = [metric.name for metric in metrics if metric.traits.needs != "censored"]
    if plain and isinstance(y, np.ndarray) and y.dtype.names:
        raise ValueError(
            f"y is a structured array, which {listing(plain)} cannot read. For a censored outcome, "
            "use a metric of sklearn_pairboot.survival, such as Concordance(None)."
        )


def _read_outcome(
    y: Any,
    n_rows: int,
    models: Sequence[Model],
    metrics: Sequence[Metric],
    pos_label: Any,
    labels: Any,
) -> Outcome:
    needs = {metric.traits.needs for metric in metrics}
    if "nothing" in needs and (y is not None or len(needs) > 1):
        raise ValueError(
            "With scoring='mean_loss' or 'mean_score', X holds per-row losses or scores, so y must "
            "be None and no other metric can be computed. To score predictions, name the metric, "
            "such as 'log_loss'."
        )
    if y is None:
        for metric in metrics:
            if metric.traits.needs != "nothing" and not (
                metric.traits.is_replayed and metric.traits.needs == "any"
            ):
                raise ValueError(
                    f"{metric.name!r} requires y to be passed, but the target y is None. For "
                    "per-row losses in X, use scoring='mean_loss'; for scores, 'mean_score'."
                )
        return Unobserved.of(n_rows)

    def known_classes(seen: Array) -> list[Any]:
        return [label for model in models for label in model.known_classes(seen)]

    is_told = pos_label is not None or labels is not None
    has_classes: bool | None = None if "any" in needs else False
    if "classes" in needs or is_told or any(model.is_classifier for model in models):
        has_classes = True
    elif needs == {"any"} and all(metric.traits.is_users for metric in metrics):
        given = [model.array for model in models if isinstance(model, Precomputed)]
        if free := free_outcome(y, given):
            return free
    # A model with several columns may have one for each class of y.
    widths = [m.array[0].size for m in models if isinstance(m, Precomputed) and m.array.ndim == 2]
    outcome = read_outcome(
        y,
        has_classes=has_classes,
        most_classes=max(widths, default=2),
        pos_label=pos_label,
        labels=labels,
        known_classes=known_classes,
    )
    own_labels = {metric.traits.pos_label for metric in metrics} - {None}
    if outcome.is_binary and outcome.positive is None and len(own_labels) == 1:
        named = outcome.with_positive(label := own_labels.pop())
        # Where there is a class 1, scikit-learn takes that for a scorer that names none.
        is_contested = label != 1 and 1 in np.asarray(outcome.classes).tolist()
        if not is_contested or all(metric.traits.pos_label is not None for metric in metrics):
            return named
    return outcome


def _check_weighting(
    metrics: Sequence[Metric], models: Sequence[Model], design: Mapping[str, Any]
) -> None:
    weightings = [name for name in ("sample_weight", "exposure") if design.get(name) is not None]
    for metric in metrics:
        has_no_rates = metric.traits.needs in ("classes", "censored")
        if "exposure" in weightings and (has_no_rates or any(m.is_classifier for m in models)):
            raise ValueError(
                f"exposure turns totals into rates, but {metric.name!r} here scores classes or "
                "times to an event. To weight rows, pass sample_weight instead."
            )
        if weightings and not metric.traits.takes_weights:
            raise ValueError(
                f"The scorer {metric.name!r} has no sample_weight parameter, so it would ignore "
                f"{weightings[0]}. Choose a metric that takes weights, or give the scorer that "
                "parameter."
            )
