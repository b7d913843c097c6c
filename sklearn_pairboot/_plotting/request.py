"""What to plot, checked."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from .._cohort.columns import listing
from .._report.content import Content
from .._studies.base import Findings, Settings, Study


class NotApplicableError(ValueError):
    """This comparison has nothing to show in this kind of plot."""


def chosen(given: Any, known: list[str], argument: str) -> list[str]:
    """Those of `known` that `given` names, in their own order; all of them for None."""
    if given is None:
        return known
    is_one = isinstance(given, str) or not hasattr(given, "__iter__")
    names = {str(name) for name in ([given] if is_one else given)}
    if not names or not names <= set(known):
        raise ValueError(f"{argument}={given!r} is not among {listing(known, 20)}.")
    return [name for name in known if name in names]


def check_max_rows(max_rows: Any) -> None:
    if max_rows is not None and (not isinstance(max_rows, Integral) or int(max_rows) < 1):
        raise ValueError(f"max_rows must be a positive whole number or None, got {max_rows!r}.")


@dataclass(frozen=True)
class Request:
    """A comparison, and the options of ``plot`` as the user gave them."""

    study: Study
    settings: Settings
    findings: Findings
    content: Content
    kind: str
    metric: Any = None
    segment: Any = None
    model: Any = None
    quantity: str | None = None
    max_rows: int | None = 60
    n_bins: int = 10
    strategy: str = "quantile"

    def __post_init__(self) -> None:
        check_max_rows(self.max_rows)
        if self.quantity not in (None, "difference", "score"):
            raise ValueError(f"quantity must be 'difference' or 'score', got {self.quantity!r}.")
        if self.quantity == "difference" and not self.content.results:
            raise ValueError("With one model there is no difference. Use quantity='score'.")
        if not isinstance(self.n_bins, Integral) or not 1 <= self.n_bins <= 1000:
            raise ValueError(f"n_bins must be a whole number from 1 to 1000, got {self.n_bins!r}.")
        if self.strategy not in ("quantile", "uniform"):
            raise ValueError(f"strategy must be 'quantile' or 'uniform', got {self.strategy!r}.")

    @property
    def metrics(self) -> list[str]:
        curves = {name: self.content.curve_of(name) for name in self.content.metrics}
        names = chosen(self.metric, list(dict.fromkeys([*curves.values(), *curves])), "metric")
        return [name for name, curve in curves.items() if name in names or curve in names]

    @property
    def models(self) -> list[str]:
        return chosen(self.model, self.content.models, "model")

    @property
    def segments(self) -> list[str]:
        return chosen(self.segment, self.study.layout.segments, "segment")

    @property
    def one_segment(self) -> int:
        """The position of the only segment to draw, which by default is the whole cohort."""
        if self.segment is not None and len(self.segments) > 1:
            raise ValueError(f"kind={self.kind!r} draws one segment at a time: {self.segment!r}.")
        return self.study.layout.segments.index(self.segments[0])

    @property
    def place(self) -> str:
        """What a title has to add for `one_segment`."""
        return f", in {self.segments[0]}" if self.one_segment else ""

    def refusal(self, reason: str) -> NotApplicableError:
        return NotApplicableError(f"kind={self.kind!r} {reason}")
