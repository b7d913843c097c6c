"""A fitted comparison's contrasts and backtest, each made once and only when it is wanted."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from .._findings.conclusion import Conclusion
from .._inference.contrasts import Sides
from .._parallel import Workers
from .._result.backtest import is_in_conclusion
from .._result.contrasts import read_references
from .._result.disclosure import without_lone_segments
from .._result.table import COLUMNS, ResultTable, Tables
from .backtest import NoBacktestError, backtest, is_worth_reporting
from .contrasts import contrast, unasked_references
from .declines import declines


@dataclass
class Samples:
    fitted: Conclusion
    workers: Workers
    _sides: dict[str, Sides] = field(default_factory=dict)

    def contrast(self, reference: str) -> ResultTable:
        if reference not in (answers := self.fitted.answers):
            answers[reference] = ResultTable(self._columns(reference))
        return answers[reference]

    def _columns(self, reference: str) -> Mapping[str, Any]:
        """Those of `contrast`, which are not kept: a report looks at many that it does not show."""
        fitted = self.fitted
        if reference in fitted.answers:
            return fitted.answers[reference].columns
        return contrast(fitted.study, fitted.settings, reference, self.workers.n_jobs, self._sides)

    def _declines(self, firsts: tuple[str, ...]) -> ResultTable:
        fitted, names = self.fitted, COLUMNS["declines"]
        if firsts not in fitted.answers:
            falls = declines(fitted.study, fitted.settings, firsts, self._columns)
            rows = [{key: row.get(key) for key in names} for row in falls]
            fitted.answers[firsts] = ResultTable.from_rows(rows, names)
        return fitted.answers[firsts]

    def backtest(self) -> ResultTable:
        fitted = self.fitted
        if None not in fitted.answers:
            fitted.answers[None] = backtest(fitted.study, fitted.settings.alpha, self.workers)
        return fitted.answers[None]

    def tables(self, references: Any, *, is_full: bool) -> Tables:
        """Those of a report; unless it `is_full`, only what its conclusion needs."""
        study, result = self.fitted.study, self.fitted.result
        chosen = unasked_references(study, result.settings.method)
        asked = {result.segments[k].column: k for k in read_references(result, references)}
        kept = [k for c, k in chosen.items() if c not in asked or result.segments[k].is_window]
        shown = [self.contrast(k).columns for k in dict.fromkeys([*kept, *asked.values()])]
        joined = {k: [cell for own in shown for cell in own[k]] for k in COLUMNS["contrasts"]}
        found = {"contrasts": ResultTable(joined)}
        found["declines"] = self._declines(tuple(chosen.values()))
        if (is_full or is_in_conclusion(result)) and is_worth_reporting(study):
            with suppress(NoBacktestError):
                found["backtest"] = self.backtest()
        tables = result.tables
        return tables._replace(
            **{name: without_lone_segments(own, tables.support) for name, own in found.items()}
        )
