"""What metrics read of a row beside y: the columns of ``score_params``, and its group."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._cohort.cohort import Cohort
from .._cohort.columns import listing
from .._cohort.groups import lies_within
from .._cohort.pairing import check_pairing
from .._counts import Array
from .._metrics.arguments import ANY_COLUMN, read_column
from .._metrics.base import Metric


def attach_columns(
    cohort: Cohort, metrics: Sequence[Metric], score_params: Any, inputs: Mapping[str, Any]
) -> None:
    """Put them into the cohort's outcome. `inputs` are the other arguments of ``fit``, by name."""
    columns = _read_score_params(score_params, inputs, cohort.sample.n_rows)
    _check_names(columns, metrics)
    group = _group(cohort, metrics)
    if columns or group is not None:
        cohort.sample.outcome = replace(cohort.sample.outcome, columns=columns, group=group)


def _read_score_params(given: Any, inputs: Mapping[str, Any], n_rows: int) -> dict[str, Array]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise TypeError(
            "score_params must be a dict of names to columns, such as {'amount': frame['amount']}; "
            f"got {type(given).__name__}."
        )
    named = {f"score_params[{key!r}]": column for key, column in given.items()}
    columns = {key: read_column(named[name], name) for key, name in zip(given, named, strict=True)}
    if named:
        check_pairing({**inputs, **named}, n_rows)
    return columns


def _check_names(columns: Mapping[str, Array], metrics: Sequence[Metric]) -> None:
    for metric in metrics:
        if missing := [name for name in metric.traits.needed_columns if name not in columns]:
            given = f", but score_params holds {listing(columns)}" if columns else ""
            raise ValueError(
                f"{metric.name!r} needs {listing(missing)}{given}. Pass each to fit, as in "
                f"score_params={{{missing[0]!r}: column}}; give a constant a default."
            )
    requested = {name for metric in metrics for name in metric.traits.requests}
    if "sample_weight" in columns.keys() - requested:
        raise ValueError(
            "score_params holds 'sample_weight', which no scorer has requested. Pass it to fit "
            "as sample_weight, so that every metric is weighted."
        )
    named = requested.union(*(metric.traits.columns for metric in metrics))
    if ANY_COLUMN not in named and (unused := [name for name in columns if name not in named]):
        raise ValueError(
            f"score_params holds {listing(unused)}, which no metric or scorer names. Give its "
            "function a parameter of that name, or leave it out."
        )


def _group(cohort: Cohort, metrics: Sequence[Metric]) -> Array | None:
    """Each row's group, if a metric scores groups; the design must then keep them whole."""
    name = next((metric.name for metric in metrics if metric.traits.scores_groups), None)
    if name is None:
        return None
    subject, group = f"{name!r} scores each group as a whole", cohort.inner_group
    if cohort.unit_name != "group":
        raise ValueError(f"{subject}, so fit needs groups: each row's query, user or patient.")
    if group is None:
        raise ValueError(
            f"{subject}, but the columns of groups cross, so that each cuts the other's groups. "
            "Pass only the one that is scored, or with it columns that hold its groups whole."
        )
    if cohort.n_units == group.size:
        raise ValueError(f"{subject}, but every group has one row. Pass the query as groups.")
    if cohort.period is not None and not lies_within(group, cohort.period):
        raise ValueError(
            f"{subject}, but a group spans several dates, so its score belongs to none. Give all "
            "its rows one date, such as its first; or pass resampling='units' to ask about these "
            "dates only."
        )
    size = cohort.sample.n_rows
    for segment in cohort.segments:
        is_inside = np.bincount(segment.rows, minlength=size) > 0
        if not lies_within(group, is_inside):
            raise ValueError(
                f"{subject}, but a segment of by holds only a part of some. Segment by columns "
                "that are the same on all rows of a group."
            )
    return group
