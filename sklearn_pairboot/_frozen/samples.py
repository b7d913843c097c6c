"""A fitted comparison's contrasts and backtest, each made once and only when it is wanted."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._findings.conclusion import Conclusion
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

    def contrast(self, reference: str) -> ResultTable:
        study, settings, answers = self.fitted.study, self.fitted.settings, self.fitted.answers
        if reference not in answers:
            answers[reference] = contrast(study, settings, reference, self.workers.n_jobs)
        return answers[reference]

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
        rows = [row for k in dict.fromkeys([*kept, *asked.values()]) for row in self.contrast(k)]
        falls = declines(study, result.settings, list(chosen.values()), self.contrast)
        found = {"contrasts": ResultTable.from_rows(rows, COLUMNS["contrasts"])}
        found["declines"] = ResultTable.from_rows(
            [{key: row.get(key) for key in COLUMNS["declines"]} for row in falls],
            COLUMNS["declines"],
        )
        if (is_full or is_in_conclusion(result)) and is_worth_reporting(study):
            with suppress(NoBacktestError):
                found["backtest"] = self.backtest()
        tables = result.tables
        return tables._replace(
            **{name: without_lone_segments(own, tables.support) for name, own in found.items()}
        )
