"""The arguments of ``fit`` as names of columns, and the options that pieces cannot honour."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._counts import Array
from .._inference.evidence import ANALYTIC_METHODS
from .._predict.estimators import is_precomputed
from .source import Partitions

IN_MEMORY = "compare rows that fit in memory"


@dataclass(frozen=True, kw_only=True)
class Names:
    """Which column plays which part."""

    models: dict[str, list[str]]
    y: str | None
    groups: str | None
    ids: str | None
    sample_weight: str | None
    exposure: str | None
    by: list[str]
    score_params: dict[str, str]

    @property
    def of_data(self) -> list[str]:
        """The columns that metrics read beside the predictions."""
        named = [self.y, self.sample_weight, self.exposure]
        named += [self.score_params[key] for key in sorted(self.score_params)]
        return [name for name in named if name is not None]

    @property
    def of_models(self) -> list[str]:
        return [name for own in self.models.values() for name in own]

    @property
    def scored(self) -> list[str]:
        return list(dict.fromkeys(self.of_data + self.of_models))

    @property
    def every(self) -> list[str]:
        named = [*self.scored, self.groups, self.ids, *self.by]
        return [name for name in dict.fromkeys(named) if name is not None]

    def predictions(self, columns: Mapping[str, Array]) -> dict[str, Any]:
        """As ``fit`` takes them in ``X``."""
        return {
            model: columns[own[0]] if len(own) == 1 else pd.DataFrame({k: columns[k] for k in own})
            for model, own in self.models.items()
        }


def read_names(
    partitions: Partitions, y: Any, design: Mapping[str, Any], score_params: Any
) -> Names:
    if score_params is not None and not isinstance(score_params, Mapping):
        raise TypeError(
            "With Partitions, score_params must be a dict of parameters to names of columns, such "
            f"as {{'amount': 'amount'}}; got {type(score_params).__name__}."
        )
    groups = _several(design["groups"], "groups")
    if len(groups) > 1:
        raise ValueError(
            f"Partitions takes one column as groups, got {len(groups)}. Of nested columns pass "
            f"the outer one; for crossed ones, {IN_MEMORY}."
        )
    single = {"y": y} | {key: design[key] for key in ("ids", "sample_weight", "exposure")}
    return Names(
        models=partitions.columns_of_models,
        groups=groups[0] if groups else None,
        by=_several(design["by"], "by"),
        score_params={k: _name(v, f"score_params[{k!r}]") for k, v in (score_params or {}).items()},
        **{key: None if given is None else _name(given, key) for key, given in single.items()},
    )


def _several(given: Any, argument: str) -> list[str]:
    items = [] if given is None else given if isinstance(given, list | tuple) else [given]
    return list(dict.fromkeys(_name(item, argument) for item in items))


def _name(given: Any, argument: str) -> str:
    if not isinstance(given, str):
        raise TypeError(
            f"With Partitions, {argument} must be the name of a column of the source, got "
            f"{type(given).__name__}."
        )
    return given


def refuse_options(
    design: Mapping[str, Any],
    *,
    estimators: Any,
    resampling: Any,
    method: Any,
    race: Any,
    **of_fitting: Any,
) -> None:
    """Whatever the size of the data, so that a program does not break as it grows."""
    is_given = {
        "estimators": not is_precomputed(estimators),
        **{key: given is not None for key, given in of_fitting.items()},
        "resampling": resampling is not None,
        f"method={method!r}": method in ANALYTIC_METHODS,
        "race": bool(race) and race != "auto",
    }
    taken = ("groups", "ids", "sample_weight", "exposure", "by")
    is_given |= {key: given is not None for key, given in design.items() if key not in taken}
    for name in (name for name, is_so in is_given.items() if is_so):
        raise ValueError(
            f"Partitions does not take {name}: it resamples columns of predictions by independent "
            f"rows or groups. Leave {name} out, or {IN_MEMORY}."
        )
