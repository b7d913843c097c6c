"""The censoring models that users choose from."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..._cohort.columns import as_numbers, factorize, listing, plain, refuse, refuse_near_duplicates
from ..._counts import Array
from .._outcomes.histories import Histories
from .cox import CoxWeights, in_typical_steps
from .entry import EntryWeights
from .follow_up import FollowUp
from .kaplan_meier import KaplanMeierWeights

_MOST_LEVELS = 50
_FURTHEST = 1e9  # typical steps; past that, Newton's method would seem to have settled


def _names(columns: Any) -> tuple[Any, ...]:
    if columns is None:
        return ()
    names = tuple(columns) if isinstance(columns, list | tuple | pd.Index) else (columns,)
    if not all(isinstance(name, Hashable) for name in names):
        raise TypeError(
            f"A censoring model takes names of columns of y, got {type(columns).__name__}. Add "
            "the values to y as a column, and name that."
        )
    return names


def _levels(histories: Histories, name: Any) -> tuple[Array, Array]:
    subject = f"Column {name!r} of y"
    codes, levels = factorize(np.asarray(histories.covariate(name)), subject)
    refuse_near_duplicates(levels, subject)
    return codes, levels


@dataclass(frozen=True)
class KaplanMeier:
    """Censoring that is independent of the outcome and the predictions, within any strata.

    At a tied time, events leave the risk set before censoring is counted.

    Parameters
    ----------
    strata : str or list of str, default=None
        Columns of ``y``. Each combination of their values gets its own curve.

    Examples
    --------
    >>> from sklearn_pairboot.survival import KaplanMeier
    >>> print(KaplanMeier(strata="centre"))
    Kaplan-Meier within centre
    """

    strata: Any = None

    def __post_init__(self) -> None:
        if len(names := _names(self.strata)) != 1 or names[0] is not self.strata:
            object.__setattr__(self, "strata", names or None)  # hashable, to share a fit

    @property
    def _columns(self) -> tuple[Any, ...]:
        return _names(self.strata)

    def __str__(self) -> str:
        within = ", ".join(map(str, self._columns))
        return f"Kaplan-Meier within {within}" if within else "Kaplan-Meier"

    def _strata(self, histories: Histories) -> Array:
        stratum = np.zeros(histories.end.size, np.intp)
        for name in self._columns:
            codes, levels = _levels(histories, name)
            if levels.dtype.kind == "f" and levels.size > _MOST_LEVELS:
                raise ValueError(
                    f"KaplanMeier(strata=...) names {name!r}, which has {levels.size} distinct "
                    f"numbers. Cut it into a few bands with pd.qcut, or use Cox([{name!r}])."
                )
            stratum = pd.factorize(stratum * levels.size + codes)[0]
        return stratum

    def _describe_stratum(self, histories: Histories, row: int) -> str:
        return ", ".join(f"{n}={plain(histories.covariate(n)[row])!r}" for n in self._columns)

    def _weights(
        self, histories: Histories, followed: FollowUp, horizons: Sequence[float]
    ) -> KaplanMeierWeights | EntryWeights:
        if followed.entry is not None:
            return EntryWeights(followed, horizons)
        return KaplanMeierWeights(followed, self._strata(histories)[followed.rows], horizons)


@dataclass(frozen=True)
class Cox:
    """Censoring whose hazard is proportional across subjects, given some covariates.

    The chance of being uncensored is ``exp(-cumulative hazard)``. Events at a tied time stay in
    the risk set. A covariate that does not vary in a resample drops out of that fit.

    Parameters
    ----------
    covariates : str or list of str
        Columns of ``y``. Numbers enter linearly; text and pandas categories as indicators.
    ties : {"efron", "breslow"}, default="efron"
        For the coefficients and the baseline hazard. Copies of a subject are ties.

    Examples
    --------
    >>> from sklearn_pairboot.survival import Cox
    >>> print(Cox(["age", "centre"]))
    Cox on age, centre
    """

    covariates: Any
    ties: Literal["efron", "breslow"] = "efron"

    def __post_init__(self) -> None:
        object.__setattr__(self, "covariates", _names(self.covariates))
        if not self.covariates:
            raise ValueError("Cox needs at least one column of y. Without any, use KaplanMeier().")
        if self.ties not in ("efron", "breslow"):
            raise ValueError(f"ties must be 'efron' or 'breslow', got {self.ties!r}.")

    @property
    def _columns(self) -> tuple[Any, ...]:
        return tuple(self.covariates)

    def __str__(self) -> str:
        ties = "" if self.ties == "efron" else " (Breslow ties)"
        return f"Cox on {', '.join(map(str, self.covariates))}{ties}"

    def _strata(self, histories: Histories) -> Array:
        return np.zeros(histories.end.size, np.intp)

    def _design(self, histories: Histories) -> Array:
        columns = []
        for name in self.covariates:
            column = histories.covariate(name)
            if pd.api.types.infer_dtype(column) not in ("categorical", "string"):
                columns.append(values := as_numbers(column, f"Column {name!r} of y"))
                refuse(
                    np.abs(in_typical_steps(values.astype(np.float64))) > _FURTHEST,
                    values,
                    f"Column {name!r} of y",
                    "values too far from the others for a Cox model",
                    "Replace any code for a missing value, or take logarithms.",
                )
                continue
            codes, levels = _levels(histories, name)
            if levels.size > _MOST_LEVELS:
                raise ValueError(
                    f"Cox names {name!r}, which has {levels.size} categories ({listing(levels, 3)})"
                    ". Merge them; or, if they are numbers held as text, convert the column."
                )
            columns.append(codes[:, None] == np.arange(1, levels.size))
        return np.column_stack(columns).astype(np.float64)

    def _weights(
        self, histories: Histories, followed: FollowUp, horizons: Sequence[float]
    ) -> CoxWeights:
        design = self._design(histories)[followed.rows]
        return CoxWeights(followed, design, horizons, is_efron=self.ties == "efron")


Censoring = KaplanMeier | Cox


def read_censoring(censoring: Any) -> Censoring:
    """The model, by default Kaplan-Meier."""
    if censoring is None:
        return KaplanMeier()
    if not isinstance(censoring, KaplanMeier | Cox):
        raise TypeError(
            "censoring must be KaplanMeier(), KaplanMeier(strata='column') or Cox(['column', ...]);"
            f" got {censoring!r}."
        )
    return censoring
