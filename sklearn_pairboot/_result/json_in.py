"""From a stored report back to its result."""

import datetime
import json
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._counts import Array
from .._inference.evidence import ANALYTIC_METHODS, RESAMPLING_METHODS
from .._inference.layout import SIGN_OF_GAIN
from .._notice import Notice
from .consistency import check_consistency
from .curves import STABILITY, Curve, CurveKey
from .fields import Fields, cell, damaged, typed
from .json_out import FORMAT, FORMAT_VERSION
from .migration import completed
from .records import (
    Archive,
    Design,
    MetricInfo,
    OutcomeInfo,
    Provenance,
    Replicates,
    SegmentInfo,
    Settings,
)
from .result import ComparisonResult
from .table import (
    COLUMNS,
    HORIZON_COLUMNS,
    JEFFREYS_COLUMN,
    MARGIN_COLUMNS,
    ON_REQUEST,
    POOLED_COLUMNS,
    RISK_COLUMNS,
    Kind,
    ResultTable,
    Tables,
)

_BAND = dict.fromkeys(["ci_low", "ci_high"], Kind.NUMBER)
_LINE = dict.fromkeys(["x", "y"], Kind.NUMBER) | _BAND
_SMOOTH = dict.fromkeys(["x", "y"], Kind.NUMBER)
_BARS = {"scale": Kind.TEXT} | dict.fromkeys(["left", "right", "share"], Kind.NUMBER)
_READINGS = {"metric": Kind.TEXT, "quantity": Kind.TEXT, "n_resamples": Kind.COUNT} | _BAND
_READINGS |= {"mc_error": Kind.NUMBER}
_LIFT = _LINE | dict.fromkeys(["predicted", "share"], Kind.NUMBER)
_COLUMNS_OF_CURVES = {
    STABILITY: _READINGS,
    "lift": _LIFT,
    "double_lift": _LIFT | {"baseline_predicted": Kind.NUMBER},
}


def read_json(path_or_text: str | bytes | os.PathLike[str]) -> ComparisonResult:
    """Open a report that ``to_json`` wrote, in this release or any earlier one.

    Parameters
    ----------
    path_or_text : path, str or bytes
        The file, or the JSON itself.

    Returns
    -------
    result : ComparisonResult
        With the tables, reports, plots and `check` of the comparison. Written again, it loses
        nothing.

    Raises
    ------
    ValueError
        If this is no report, a damaged one, or one of a later format.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pairboot import PairedBootstrapComparison, read_json
    >>> losses = {"old": np.arange(100.0), "new": np.arange(100.0) / 2}
    >>> comparison = PairedBootstrapComparison(scoring="mean_loss", random_state=0).fit(losses)
    >>> read_json(comparison.to_json()).results_.verdict.item()
    'better'
    """
    parsed = _parsed(_content(path_or_text))
    if not isinstance(parsed, dict) or parsed.get("format") != FORMAT:
        raise ValueError(
            f'This JSON is not a report of sklearn_pairboot: it lacks "format": "{FORMAT}". '
            "Pass what to_json wrote."
        )
    report = Fields(parsed, "")
    report.take("format")
    if (version := report.take("format_version", int)) > FORMAT_VERSION:
        raise ValueError(
            f"This report has format_version {version}, but this release reads formats up to "
            f"{FORMAT_VERSION}. Upgrade sklearn-pairboot."
        )
    if version < 1:
        raise damaged(f"there is no format_version {version}")
    result = _result(report)
    if "segments" not in parsed:
        result = completed(result)
    check_consistency(result)
    return result


def _content(source: Any) -> str | bytes:
    if not isinstance(source, str | bytes | os.PathLike):
        raise TypeError(
            f"read_json takes a path, or the JSON as text; got a {type(source).__name__}. For an "
            "open file pass file.read(), and for a dict json.dumps(report)."
        )
    if isinstance(source, str):
        text = source.lstrip("\ufeff \t\r\n")
        if (text[:1] in "{[<" or "\n" in text) and not os.path.exists(source):
            return text
    return source if isinstance(source, bytes) else Path(source).read_bytes()


def _parsed(content: str | bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"This is not valid JSON ({error}), so it is either no report, or one that is cut "
            "short or damaged. Pass what to_json wrote."
        ) from error


def _result(report: Fields) -> ComparisonResult:
    method, outcome = report.object("method"), report.object("outcome")
    design, metrics = method.object("design"), report.objects("metrics")
    models, by_name = report.texts("models"), {m.take("name", str): _metric(m) for m in metrics}
    if len(by_name) < len(metrics):
        raise damaged("metrics names one of them twice")
    has_margins = any(metric.margin is not None for metric in by_name.values())
    tables = _tables(report, design, has_margins)
    facts = _design(design, method.take("has_percentile_ends", bool, default=False))
    if not 0 < (level := method.take("confidence_level", float)) < 1:
        raise damaged(f"method.confidence_level is {level}")
    found = {
        "models": models,
        "baseline": report.choice("baseline", models),
        "unchanged": report.texts("unchanged", ()),
        "segments": {
            s.take("label", str): SegmentInfo(
                s.take("column", str),
                s.take("level", str),
                s.take("is_window", bool),
                tuple(s.texts("unchanged", ())),
            )
            for s in report.objects("segments", ())
        },
        "settings": Settings(
            method.choice("interval", RESAMPLING_METHODS + ANALYTIC_METHODS),
            1 - level,
            method.take("simultaneous", bool),
        ),
        "outcome": OutcomeInfo(
            outcome.take("kind", str),
            outcome.take("event", str, float, bool, None),
            outcome.take("is_weighted", bool),
            outcome.take("total", float, None, default=None),
        ),
        "notices": [
            Notice(
                **{key: row.cell(key, kind) for key, kind in COLUMNS["diagnostics"].items()},
                misread=row.take("misread", str, default=None),
            )
            for row in report.objects("diagnostics")
        ],
        "confidence_sets": _confidence_sets(report, models, by_name),
        "provenance": _provenance(method),
        "notes": report.take("notes"),
        "replicates": _replicates(report, tables, facts.n_resamples),
        "curves": [_curve(curve, len(models)) for curve in report.objects("curves", ())],
    }
    report.left |= {key: report.texts(key) for key in ("answer", "not_covered")}
    method.left |= {"description": method.take("description", list)}
    archive = Archive(report.rest, method.rest, design.rest, tuple(m.rest for m in metrics))
    return ComparisonResult(metrics=by_name, tables=tables, design=facts, archive=archive, **found)


def _confidence_sets(
    report: Fields, models: list[str], metrics: Mapping[str, MetricInfo]
) -> dict[str, list[str]]:
    sets = Fields(report.take("confidence_sets", dict, default={}), "confidence_sets")
    found = {name: sets.texts(name) for name in list(sets.left)}
    for name, kept in found.items():
        if name not in metrics or not kept or not set(kept) <= set(models):
            raise damaged("confidence_sets must list some of the models, by metric")
    return found


def _metric(metric: Fields) -> MetricInfo:
    base_name = metric.take("base_name", str, None, default=None)
    horizon = metric.take("horizon", float, None, default=None)
    threshold = metric.take("threshold", float, None, default=None)
    found = MetricInfo(
        direction=metric.choice("direction", SIGN_OF_GAIN),
        target=metric.take("target", float, None),
        margin=metric.take("margin", float, None),
        has_winner=metric.take("has_winner", bool),
        parts=metric.mapping("parts", float),
        relative_margin=metric.take("relative_margin", float, None, default=None),
        base_name=base_name,
        horizon=math.inf if base_name and horizon is None and threshold is None else horizon,
        threshold=threshold,
        curve_kinds=metric.texts("curve_kinds", ()),
        is_user_named=metric.take("is_user_named", bool, default=False),
        calibration_measure=metric.take("calibration_measure", str, None, default=None),
        bounds=_bounds(metric),
        bias=metric.take("bias", str, None, default=None),
    )
    if min(found.margin or 0, found.relative_margin or 0) < 0:
        raise damaged(f"{metric.where} has a negative margin")
    return found


def _bounds(metric: Fields) -> tuple[float, float]:
    ends = metric.take("bounds", list, default=[None, None])
    if len(ends) != 2:
        raise damaged(f"{metric.where}.bounds does not hold two ends")
    low, high = (cell(end, Kind.NUMBER, f"each of {metric.where}.bounds") for end in ends)
    return -math.inf if low is None else low, math.inf if high is None else high


def _design(design: Fields, has_percentile_ends: bool) -> Design:
    counts = ("n_periods", "n_crossed_groups", "block_length", "training_rows", "test_rows")
    facts: dict[str, Any] = {key: design.take(key, int, default=None) for key in counts}
    facts |= {
        key: design.take(key, str, default=None) for key in ("question", "interval", "period")
    }
    facts |= {key: design.texts(key, None) for key in ("refitted", "frozen")}
    facts |= {key: design.take(key, str) for key in ("unit", "resampling")}
    facts |= {key: design.cell(key, Kind.COUNT) for key in ("n_strata", "n_resamples")}
    facts["folds_from"] = design.take("folds_from", str, default=None)
    facts |= {key: design.take(key, int, default=None) for key in ("n_buckets", "n_passes")}
    facts["binning_error"] = design.take("binning_error", float, default=None)
    facts |= {k: design.mapping(k, int) for k in ("n_runs", "n_imputations") if k in design.left}
    facts["n_studies"] = design.take("n_studies", int, default=None)
    facts["training_share"] = design.take("training_share", float, default=None)
    facts["counts_as_weights"] = design.take("counts_as_weights", bool, default=None)
    if "n_fits" in design.left:
        facts["n_fits"] = design.mapping("n_fits", int)
        facts["most_fits"] = design.cell("most_fits", Kind.COUNT)
        facts["dropped"] = design.texts("dropped")
    refit = design.take("refit", bool, str)
    return Design(refit=refit, has_percentile_ends=has_percentile_ends, **facts)


def _provenance(method: Fields) -> Provenance:
    date = method.take("date", str, None, default=None)
    try:
        date = date if date is None else datetime.date.fromisoformat(date)
    except ValueError:
        raise damaged(f"method.date must be an ISO date, but is {date!r:.60}") from None
    return Provenance(
        seed=method.take("seed", int, None),
        date=date,
        fingerprint=method.take("fingerprint", str, None),
        data_fingerprint=method.take("data_fingerprint", str, None, default=None),
        versions=method.mapping("versions", str),
    )


def _rows(rows: list[Fields], columns: Mapping[str, Kind]) -> list[dict[str, Any]]:
    """Each row with its `columns` checked, in the order in which it has them."""
    return [
        dict(row.left) | {key: row.cell(key, kind) for key, kind in columns.items()} for row in rows
    ]


def _tables(report: Fields, design: Fields, has_margins: bool) -> Tables:
    columns = COLUMNS | {"results": COLUMNS["results"] | (MARGIN_COLUMNS if has_margins else {})}
    later = ("widenings", "mean_risks", *ON_REQUEST)
    required = [name for name in Tables._fields if name not in ("variance", *later)]
    given = {name: report.objects(name) for name in required}
    given |= {name: report.objects(name, ()) for name in later}
    if any(JEFFREYS_COLUMN.keys() & row.left for row in given["backtest"]):
        columns["backtest"] = columns["backtest"] | JEFFREYS_COLUMN
    given["variance"] = design.objects("variance_parts", ())
    if any("curve" in row.left for row in given["metric_support"]):
        columns["metric_support"] = columns["metric_support"] | HORIZON_COLUMNS
    held = {key for row in given["metric_support"] for key in row.left}
    risk_columns = {key: kind for key, kind in RISK_COLUMNS.items() if key in held}
    columns["metric_support"] = columns["metric_support"] | risk_columns
    if "n_studies" in design.left:
        pooled = ("results", "scores", "percentages", "calibration")
        columns |= {name: columns[name] | POOLED_COLUMNS for name in pooled if given[name]}
    rows = {name: _rows(own, columns[name]) for name, own in given.items()}
    for row in rows["results"]:
        is_judged = row["verdict"] != "none"
        row |= {key: is_judged and row[key] is True for key in MARGIN_COLUMNS if key in row}
    for row in rows["metric_support"]:
        if row.get("curve") and row["horizon"] is None:  # JSON has no infinity
            row["horizon"] = math.inf
    if clock := report.take("clock", dict, None, default=None):
        _set_clock(rows["support"], Fields(clock, "clock"))
    return Tables(
        **{
            name: ResultTable.from_rows(own, () if own else columns[name])
            for name, own in rows.items()
        }
    )


def _set_clock(support: list[dict[str, Any]], clock: Fields) -> None:
    zone, unit = clock.take("zone", str, None), clock.choice("unit", ["s", "ms", "us", "ns"])
    for row in support:
        for key in filter(row.get, ("first_date", "last_date")):
            # Where this machine lacks the zone, or has other rules for it, the offset stands.
            with suppress(KeyError, ValueError, TypeError, OSError):
                stamp = (row[key].tz_convert(zone) if zone else row[key]).as_unit(unit)
                if stamp.isoformat() == row[key].isoformat():
                    row[key] = stamp


def _curve(curve: Fields, n_models: int) -> Curve:
    kinds = zip(CurveKey._fields[:4], (str, str, int, str), strict=True)
    key = CurveKey(*(curve.take(name, kind) for name, kind in kinds))
    key = key._replace(metric=curve.take("metric", str, None, default=None))
    lines = _lines(curve.object("lines"), _COLUMNS_OF_CURVES.get(key.kind, _LINE))
    differences = _lines(curve.object("differences"), _BAND) if "differences" in curve.left else {}
    owners = curve.texts("owners")
    if len(owners) != n_models or set(owners) != set(lines):
        raise damaged(f"{curve.where} does not have a line for each model")
    if differences and len({len(line) for line in [*lines.values(), *differences.values()]}) > 1:
        raise damaged(f"the lines and differences of {curve.where} differ in length")
    smooth, bars = (
        _lines(curve.object(part), columns) if part in curve.left else {}
        for part, columns in (("smooth", _SMOOTH), ("histograms", _BARS))
    )
    return Curve(key, lines, owners, curve.take("chance", float, None), differences, smooth, bars)


def _lines(given: Fields, kinds: dict[str, Any]) -> dict[str, ResultTable]:
    lines = {}
    for name in list(given.left):
        columns, where = given.mapping(name, list), f"{given.where}.{name}"
        for column, kind in kinds.items():
            for value in typed(columns.get(column), [list], f"{where}.{column}"):
                cell(value, kind, f"each of {where}.{column}")
        if len({len(values) for values in columns.values()}) > 1:
            raise damaged(f"the columns of {where} differ in length")
        lines[name] = ResultTable(columns)
    return lines


def _replicates(report: Fields, tables: Tables, n_resamples: int) -> Replicates | None:
    if not {"differences", "replicates"} & set(report.left):
        return None

    def matrix(key: str, table: ResultTable) -> Array:
        columns = [typed(column, [list], f"each of {key}") for column in report.take(key, list)]
        if list(map(len, columns)) != [n_resamples] * len(table):
            raise damaged(f"{key} does not hold {len(table)} lists of {n_resamples} numbers")
        for column in columns:
            for value in column:
                if type(value) is not float or not math.isfinite(value):
                    cell(value, Kind.NUMBER, f"each value of {key}")
        return np.array(columns, np.float64).reshape(len(table), n_resamples).T

    return Replicates(matrix("differences", tables.results), matrix("replicates", tables.scores))
