"""The tables of a result, and the columns that each has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cached_property
from types import MappingProxyType, NoneType
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from .._notice import WHOLE_COHORT
from .values import FrozenMap

Row = Mapping[str, Any]
"""One row of a table, in Python's own types, with None for whatever is missing."""
AnyRow = TypeVar("AnyRow", bound=Row)


class Kind(Enum):
    """What a column holds: its `types` in JSON, and its `dtype` in a frame."""

    TEXT = (str,), object
    COUNT = (int,), np.int64
    NUMBER = (int, float, NoneType), np.float64
    FLAG = (bool, NoneType), bool
    DATE = (str, NoneType), "datetime64[s]"
    REMARK = (str, NoneType), object

    def __init__(self, types: tuple[type, ...], dtype: Any) -> None:
        self.types, self.dtype = types, dtype


def _columns(*groups: tuple[Kind, str]) -> dict[str, Kind]:
    return {name: kind for kind, names in groups for name in names.split()}


_TEXT, _COUNT, _NUMBER, _FLAG, _DATE, _REMARK = Kind
_SCORES = [
    (_TEXT, "segment metric model"),
    (_NUMBER, "score std_error ci_low ci_high"),
    (_COUNT, "n_undefined"),
]
COLUMNS = {
    "results": _columns(
        (_TEXT, "segment metric direction baseline challenger"),
        (_NUMBER, "baseline_score challenger_score difference improvement std_error ci_low"),
        (_NUMBER, "ci_high mc_error p_value p_adjusted"),
        (_TEXT, "verdict"),
        (_COUNT, "n_undefined"),
    ),
    "scores": _columns(*_SCORES),
    "percentages": _columns(
        (_TEXT, "segment metric baseline challenger"),
        (_NUMBER, "percent_difference std_error ci_low ci_high"),
    ),
    "calibration": _columns(*_SCORES, (_NUMBER, "target"), (_TEXT, "status")),
    "support": _columns(
        (_TEXT, "segment"),
        (_COUNT, "rows units"),
        (_NUMBER, "effective_units weight events competing_events censored exposure"),
        (_NUMBER, "largest_unit_share"),
        (_DATE, "first_date last_date"),
    ),
    "metric_support": _columns((_TEXT, "segment metric"), (_NUMBER, "case_units control_units")),
    "mean_risks": _columns((_TEXT, "segment metric model"), (_NUMBER, "mean_risk")),
    "undefined": _columns((_TEXT, "segment metric reason"), (_COUNT, "count")),
    "variance": _columns(
        (_TEXT, "segment metric challenger"), (_NUMBER, "training_variance test_variance")
    ),
    "widenings": _columns((_TEXT, "segment metric model quantity part"), (_NUMBER, "factor")),
    "contrasts": _columns(
        (_TEXT, "segment reference metric model"),
        (_REMARK, "baseline"),
        (_NUMBER, "difference std_error ci_low ci_high p_value p_adjusted"),
        (_FLAG, "is_worse is_better"),
    ),
    "declines": _columns(
        (_TEXT, "segment reference metric model"),
        (_NUMBER, "difference p_value p_adjusted"),
        (_FLAG, "is_worse may_be_outcome"),
        (_NUMBER, "outcome_before outcome_after"),
    ),
    "backtest": _columns(
        (_TEXT, "segment model"),
        (_COUNT, "rows"),
        (_NUMBER, "observed expected observed_rate expected_rate ratio ci_low ci_high"),
        (_TEXT, "status interval"),
    ),
    "diagnostics": _columns((_TEXT, "code segment"), (_REMARK, "metric"), (_TEXT, "message")),
}
MARGIN_COLUMNS = _columns((_FLAG, "non_inferior equivalent beats_margin"))
POOLED_COLUMNS = _columns(
    (_NUMBER, "weight n_studies tau i_squared prediction_low prediction_high")
)
HORIZON_COLUMNS = _columns(
    (_REMARK, "curve target landmark censoring note"),
    (_NUMBER, "horizon cases competing_events competing_share censored at_risk largest_weight"),
)
RISK_COLUMNS = _columns((_NUMBER, "event_rate entered_late fewest_at_risk"))
JEFFREYS_COLUMN = _columns((_NUMBER, "p_jeffreys"))
ON_REQUEST = ("contrasts", "declines", "backtest")
"""The tables that take more than a fit does, and so are made for reports only."""
_KINDS = HORIZON_COLUMNS | MARGIN_COLUMNS | {k: v for c in COLUMNS.values() for k, v in c.items()}
_KINDS |= POOLED_COLUMNS | JEFFREYS_COLUMN | RISK_COLUMNS


def _cells(column: Any) -> tuple[Any, ...]:
    if isinstance(column, np.ndarray) and column.dtype.kind != "O":
        if not (column != column).any():
            return tuple(column.tolist())
        values = column.tolist()
    elif (types := set(map(type, values := list(column)))) <= {str, bool, int, NoneType}:
        return tuple(values)
    elif any(issubclass(kind, np.generic) for kind in types):
        values = [v.item() if isinstance(v, np.generic) else v for v in values]
    return tuple([v if v == v else None for v in values])  # NaN and NaT differ from themselves


def _array(name: str, cells: tuple[Any, ...]) -> Any:
    types = set(map(type, cells))
    known = types - {NoneType}
    if not known:
        return np.array(cells, _KINDS.get(name, _REMARK).dtype)
    if types in ({bool}, {int}):
        return np.array(cells)
    if known <= {int, float}:
        return np.array(cells, np.float64)
    # The first reports name no time zone, so their dates may differ in their offsets.
    if known == {pd.Timestamp} and len({str(cell.tz) for cell in cells if cell}) == 1:
        zone = next(filter(None, cells)).tz  # nanoseconds would not reach 9999-12-31
        return pd.DatetimeIndex(
            list(cells), dtype=pd.DatetimeTZDtype("us", zone) if zone else "M8[us]"
        )
    return np.fromiter(cells, object, len(cells))


class ResultTable:
    """Columns that never change. It iterates over its rows, and makes frames on request."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self.columns: Mapping[str, tuple[Any, ...]]
        self.columns = FrozenMap({name: _cells(column) for name, column in columns.items()})

    @classmethod
    def from_rows(cls, rows: Sequence[Row], names: Iterable[str] = ()) -> Self:
        """A table of `rows`, which has the columns `names` even if there are none."""
        every = dict.fromkeys([*names, *(name for row in rows for name in row)])
        return cls({name: [row.get(name) for row in rows] for name in every})

    @cached_property
    def _rows(self) -> list[Row]:
        names, rows = list(self.columns), zip(*self.columns.values(), strict=True)
        return [MappingProxyType(dict(zip(names, row, strict=True))) for row in rows]

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: _array(name, cells) for name, cells in self.columns.items()})

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self.columns),)

    @property
    def overall(self) -> list[Row]:
        """The rows that describe the whole cohort."""
        return [row for row in self if row["segment"] == WHOLE_COHORT]

    @property
    def in_segments(self) -> list[Row]:
        """The other rows."""
        return [row for row in self if row["segment"] != WHOLE_COHORT]

    def frame(self) -> pd.DataFrame:
        """A frame of the caller's own."""
        frame = self._frame.copy()
        frame.columns = frame.columns.copy(deep=True)  # even a deep copy shares its labels
        return frame


def _empty(name: str) -> ResultTable:
    return ResultTable.from_rows([], COLUMNS[name])


class Tables(NamedTuple):
    """The tables of a result. Each is described under the attribute of its name."""

    results: ResultTable = _empty("results")
    scores: ResultTable = _empty("scores")
    percentages: ResultTable = _empty("percentages")
    calibration: ResultTable = _empty("calibration")
    support: ResultTable = _empty("support")
    metric_support: ResultTable = _empty("metric_support")
    undefined: ResultTable = _empty("undefined")
    variance: ResultTable = _empty("variance")
    widenings: ResultTable = _empty("widenings")
    contrasts: ResultTable = _empty("contrasts")
    declines: ResultTable = _empty("declines")
    backtest: ResultTable = _empty("backtest")
    mean_risks: ResultTable = _empty("mean_risks")
    """For the report alone: of frozen models, for the metrics that score risks at a horizon."""

    @classmethod
    def of(cls, **columns: Mapping[str, Any]) -> "Tables":
        """From the columns of each table that has any."""
        return cls(**{name: ResultTable(table) for name, table in columns.items()})


def has_no_spread(row: Row) -> bool:
    """Whether every resample gave a row the same value, and it has no exact limits instead."""
    return bool(row["std_error"] == 0 and row["ci_low"] == row["ci_high"])


def grouped(rows: Iterable[AnyRow], key: str) -> dict[Any, list[AnyRow]]:
    """The rows by their value of `key`, in order of first appearance."""
    groups: dict[Any, list[AnyRow]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups
