"""Keeps a report short where a net benefit has many thresholds."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from .._notice import figure
from .._result.result import ComparisonResult
from .._result.table import ResultTable, Tables
from .wording import listing

_SPREAD = 5  # with a win and a loss beside them, the first page still fits a screen
_MOST_SHOWN = _SPREAD + 2
_MOST_SPANS = 3


def spans(run: Mapping[str, float], names: Collection[str], *, is_brief: bool = False) -> str:
    """The thresholds of some `names` of a run, such as "thresholds 0.05 to 0.3 and 0.4"."""
    runs = groupby(run, lambda name: name in names)
    found = [[figure(run[name], 6) for name in own] for is_named, own in runs if is_named]
    n_named, whole = sum(map(len, found)), f"{found[0][0]} to {found[-1][-1]}"
    if is_brief and n_named > 1:
        return f"{n_named} thresholds"
    if n_named == len(run) > _MOST_SPANS:
        return f"every threshold from {whole}"
    if len(found) > _MOST_SPANS:
        return f"{n_named} of the thresholds from {whole}"
    # A range would claim what lies between a few thresholds that are far apart.
    is_dense = len(run) > _MOST_SHOWN
    parts = ([f"{own[0]} to {own[-1]}"] if is_dense and own[2:] else own for own in found)
    return "threshold" + "s" * (n_named > 1) + " " + listing([*chain(*parts)], _MOST_SHOWN)


def _shown(result: ComparisonResult, run: Mapping[str, float]) -> set[str]:
    """Evenly spread thresholds, and the clearest of any verdict that those lack."""
    names = list(run)
    shown = {names[i] for i in np.linspace(0, len(names) - 1, _SPREAD).round().astype(int)}
    for verdict in ("better", "worse"):
        rows = [r for r in result.tables.results.overall if r["verdict"] == verdict]
        rows = [row for row in rows if row["metric"] in run]
        if rows and not any(row["metric"] in shown for row in rows):
            shown.add(min(rows, key=lambda row: row["p_value"] or 0)["metric"])
    return shown


def thinned(result: ComparisonResult) -> ComparisonResult:
    """The result with only a few thresholds of each long run."""
    long = [run for run in result.thresholds.values() if len(run) > _MOST_SHOWN]
    if not (hidden := {name for run in long for name in run.keys() - _shown(result, run)}):
        return result
    tables = (
        ResultTable.from_rows([r for r in table if r.get("metric") not in hidden], table.columns)
        for table in result.tables
    )
    metrics = {name: metric for name, metric in result.metrics.items() if name not in hidden}
    return replace(result, metrics=metrics, tables=Tables(*tables), replicates=None)
