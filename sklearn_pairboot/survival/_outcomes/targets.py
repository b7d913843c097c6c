"""What is predicted, for whom, and by when."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..._cohort.columns import as_numbers, listing
from ..._cohort.containers import as_column


@dataclass(frozen=True)
class State:
    """Being in a state at the horizon. A move at exactly the horizon counts.

    Parameters
    ----------
    state : label
        As in the ``from`` and ``to`` columns of `Paths`.

    Examples
    --------
    >>> from sklearn_pairboot.survival import Brier, State
    >>> Brier(365, target=State("relapse")).names
    ['brier[state relapse]@365']
    """

    state: Hashable

    def __str__(self) -> str:
        return f"state {self.state}"


@dataclass(frozen=True)
class Move:
    """A move between two states."""

    source: Hashable
    destination: Hashable

    def __post_init__(self) -> None:
        if self.source == self.destination:
            raise ValueError(
                f"{self!r} is no move: in Paths, to == from means censoring. For being in that "
                f"state, use State({self.source!r})."
            )

    def __str__(self) -> str:
        return f"{self.source}->{self.destination}"


class Transition(Move):
    """Having made a move by the horizon (and after any landmark), whatever came next.

    Only subjects who are absorbed, or followed past the horizon, have weight. For a move out of
    the starting or landmark state, `FirstExit` also uses those censored after they moved.

    Parameters
    ----------
    source, destination : label
        As in the ``from`` and ``to`` columns of `Paths`.

    Examples
    --------
    >>> from sklearn_pairboot.survival import AUC, Transition
    >>> AUC(365, target=Transition(0, 1)).names
    ['auc[0->1]@365']
    """


class FirstExit(Move):
    """Having first left the starting or landmark state by this move, by the horizon.

    The other exits are competing events, and follow-up ends at the exit.

    Parameters
    ----------
    source, destination : label
        Only subjects who are in `source` at the start, or at the landmark, are scored.

    Examples
    --------
    >>> from sklearn_pairboot.survival import AUC, FirstExit
    >>> AUC(365, target=FirstExit(0, 1)).names
    ['auc[first exit 0->1]@365']
    """

    def __str__(self) -> str:
        return f"first exit {super().__str__()}"


@dataclass(frozen=True)
class Landmark:
    """Score only the subjects who are still followed after a time, and in a state at that time.

    The whole cohort is resampled first; the censoring model is then fitted among these subjects.
    Horizons stay on the original clock, so they lie after `time`.

    Parameters
    ----------
    time : float
        When the predictions are made.
    state : label, default=None
        None keeps everyone who is still followed.

    Examples
    --------
    >>> from sklearn_pairboot.survival import Brier, Landmark, State
    >>> Brier(730, target=State(2), landmark=Landmark(365, 1)).names
    ['brier[state 2 | state 1 at 365]@730']
    """

    time: float
    state: Hashable = None

    def __post_init__(self) -> None:
        if not isinstance(self.time, Real) or not 0 <= float(self.time) < math.inf:
            raise ValueError(f"A landmark's time must be a number, 0 or more; got {self.time!r}.")

    def __str__(self) -> str:
        who = "followed" if self.state is None else State(self.state)
        return f"{who} at {time_text(self.time)}"


Target = int | State | Move


class Question(NamedTuple):
    """What one table of risks answers: it has a column for each of the horizons."""

    target: Target
    landmark: Landmark | None
    horizons: tuple[float, ...]

    @property
    def start(self) -> float:
        """Moves up to this time are history."""
        return -math.inf if self.landmark is None else self.landmark.time

    @property
    def state(self) -> Hashable:
        """The state that a case is in, or has entered."""
        if isinstance(self.target, Move):
            return self.target.destination
        return self.target.state if isinstance(self.target, State) else self.target

    def __str__(self) -> str:
        return str(self.target) if self.landmark is None else f"{self.target} | {self.landmark}"


def time_text(time: float) -> str:
    """A time as it appears in labels and messages."""
    return f"{time:.10g}"


def read_horizons(horizons: Any) -> tuple[float, ...]:
    """One or more increasing times."""
    given = [horizons] if isinstance(horizons, Real) else horizons
    if isinstance(given, np.ndarray):
        given = np.atleast_1d(given)
    if isinstance(given, str | set) or not hasattr(given, "__len__"):
        raise TypeError(f"horizons must be a number or a list of numbers, got {horizons!r}.")
    times = as_numbers(as_column(given, "horizons"), "horizons")
    if not times.size or times[0] <= 0 or (np.diff(times) <= 0).any():
        raise ValueError(
            f"horizons must be one or more positive times in increasing order, got "
            f"[{listing(times)}]. The columns of precomputed risks follow the same order."
        )
    return tuple(times.tolist())


def read_question(target: Any, landmark: Any, horizons: tuple[float, ...]) -> Question:
    """Check the arguments against each other."""
    if isinstance(target, Real) and float(target) > 0 and float(target).is_integer():
        target = int(float(target))
    elif not isinstance(target, State | Move):
        raise ValueError(
            "target must be a cause (1, 2, ...), State(j), Transition(h, j) or FirstExit(h, j); "
            f"got {target!r}."
        )
    if landmark is None:
        return Question(target, None, horizons)
    if not isinstance(landmark, Landmark):
        raise TypeError(f"landmark must be None or Landmark(time, state), got {landmark!r}.")
    if horizons[0] <= landmark.time:
        raise ValueError(
            f"The horizon {time_text(horizons[0])} is not after the landmark at "
            f"{time_text(landmark.time)}. Horizons count from the start of follow-up: add the "
            "landmark's time to them."
        )
    if isinstance(target, FirstExit) and landmark.state not in (None, target.source):
        raise ValueError(
            f"{target!r} leaves state {target.source!r}, but the landmark keeps those in state "
            f"{landmark.state!r}. For a later move, use Transition."
        )
    return Question(target, landmark, horizons)
