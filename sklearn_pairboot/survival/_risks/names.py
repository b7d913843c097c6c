"""Which columns of a table of risks answer a question, going by their names."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple

from ..._cohort.columns import listing
from .._outcomes.names import spelling
from .._outcomes.targets import Question, State, time_text

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_NO_TIME = re.compile(r"(?<![a-z])((v|ver|version|col|column)[_. ]?|model)$")
_MODEL = re.compile(r"model[_. ]$")
_UNIT = re.compile(r"[_ -]?(h|hours?|d|days?|w|wks?|weeks?|m|mos?|months?|y|yrs?|years?)(?![a-z])")
_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 365.25 / 12, "y": 365.25}
_RISK = re.compile(
    r"(?<![a-z])(risk|prob|p|pd|cif|surv|survival)(?![a-z])(?:[_ ]?at(?![a-z]))?[_ ]?"
)
_NUMBERED_RISK = re.compile(r"(?<![a-z])(risk|prob|p|f)(?=\d_t?\d)")
_NUMBERED_STATE = re.compile(
    r"(?<![a-z])(?:(?:cause|state)[_. =]?|(?:event|cif|c)[_.]?(?=\d_t?\d))(\d+)(?![\da-z]|\.\d)"
)
_SURVIVAL = {"s", "sf", "surv", "survival", "survprob"}


class Choice(NamedTuple):
    """The columns to read, in order, and what their names say."""

    columns: list[int]
    state: str | None = None
    names_horizons: bool = False
    names_survival: bool = False
    names_other: bool = False
    """Whether they say something that we do not understand."""


def choose_columns(
    names: Sequence[Any], question: Question, states: Sequence[Hashable], subject: str
) -> Choice:
    """Raise where the names speak of another target, or of other horizons."""
    texts = [time_text(float(n)) if isinstance(n, Real) else _text(n, states) for n in names]
    kept, state = _of_target(names, texts, question, states, subject)
    if not isinstance(question.target, State):  # survival may stand beside the risks
        kept = [i for i in kept if not _says_survival(texts[i])] or kept
    texts = [_NUMBERED_STATE.sub("_", texts[i]) for i in kept]
    choice = Choice(kept, state, names_survival=state is None and any(map(_says_survival, texts)))
    numbers = [[number[0] for number in _times(text)] for text in texts]
    if not math.isfinite(question.horizons[-1]) or _count_columns(names):
        return choice
    if not any(numbers) or numbers == [[str(i)] for i in range(len(texts))]:
        return choice._replace(names_other=True)
    if (found := _of_horizons(texts, question.horizons)) is not None:
        return choice._replace(columns=[kept[i] for i in found], names_horizons=True)
    raise ValueError(
        f"{subject} has the columns {listing(names)}, which are not the horizons "
        f"{listing(question.horizons)}, once each. Name them alike after the horizons, in y's unit "
        f"of time, as in 'risk_{time_text(question.horizons[0])}'; or, if the positions are right, "
        "pass .to_numpy()."
    )


def choose_lone(
    name: Any, question: Question, states: Sequence[Hashable], subject: str, *, is_ranked: bool
) -> Choice:
    """A lone column may be named after its model, so only names like risk_90d are read."""
    text = _text(name, states)
    _of_target([name], [text], question, (), subject)
    text = _NUMBERED_STATE.sub("risk", text)
    found = _RISK.search(text)
    numbers = [n for n in _times(text) if found and n.start() >= found.end()]
    if not (found and numbers):
        return Choice([0])
    number = max(numbers, key=lambda n: (bool(_UNIT.match(text, n.end())), n.start()))
    value, unit, horizon = float(number[0]), _UNIT.match(text, number.end()), question.horizons[0]
    # Without a unit, risk_2, risk_model_12 and pd_2023 may name a model; risk_new_2 hardly does.
    is_small = value < 10 and number.start() == found.end()
    is_model = is_small or 1990 <= value <= 2100 or _MODEL.search(text, 0, number.start())
    own_units = [_DAYS[unit[1][0]]] if unit else _DAYS.values()
    in_any_unit = (value * own / per for own in own_units for per in _DAYS.values())
    is_horizon = any(math.isclose(time, horizon, rel_tol=0.02) for time in in_any_unit)
    if not (is_ranked or is_horizon or (is_model and not unit)):
        raise ValueError(
            f"{subject} is named {name!r}, which is not the horizon {time_text(horizon)} in any "
            "unit of time. Pass the risks at that horizon; or, if these are they, rename them."
        )
    return Choice([0], names_survival=found[1] in _SURVIVAL)


def _text(name: Any, states: Sequence[Hashable]) -> str:
    """Among competing causes, the 2 of risk2_120 is a cause."""
    return _NUMBERED_RISK.sub("cause", spelling(name)) if len(states) > 2 else spelling(name)


def _count_columns(names: Sequence[Any]) -> bool:
    """Whether they are the names that a CSV file, polars or R gives to an array's columns."""
    return any(
        [str(name) for name in names] == [f"{stem}{first + i}" for i in range(len(names))]
        for stem, first in (("", 0), ("column_", 0), ("V", 1))
    )


def _says_survival(text: str) -> bool:
    said = set(re.findall(r"[a-z]+", text))
    return bool(said & _SURVIVAL) and not said & {"risk", "cif", "incidence"}


def _of_target(
    names: Sequence[Any],
    texts: list[str],
    question: Question,
    states: Sequence[Hashable],
    subject: str,
) -> tuple[list[int], str | None]:
    """The columns that name the target's state, if any do; else those that name none."""
    named = [_named_state(text, states) for text in texts]
    for state in (_state_text(question.state), None):
        if state in named:
            return [i for i, each in enumerate(named) if each == state], state
    raise ValueError(
        f"{subject} has risks named {listing(names)}, none of which is for [{question}]. Pass the "
        "risks of that target; or, if these are they, rename them."
    )


def _state_text(state: Hashable) -> str:
    return re.sub(r"[\W_]+", "_", spelling(state).removesuffix(".0"))


def _named_state(text: str, states: Sequence[Hashable]) -> str | None:
    """The last state in a name, as in cause2_12 or well_to_ill, unless it is a condition."""
    if numbered := _NUMBERED_STATE.findall(text):
        return str(int(numbered[-1]))
    labels = [label for label in map(_state_text, states) if not label.isdigit()]
    either = "|".join(sorted(labels, key=len, reverse=True))
    pattern = rf"(?<![^\W_])(?<!from_)(?<!given_)({either})(?![^\W\d_])"
    found = re.findall(pattern, re.sub(r"[\W_]+", "_", text)) if labels else []
    return found[-1] if found else None


def _times(text: str) -> list[re.Match[str]]:
    """The numbers in a name that could be a horizon."""
    return [n for n in _NUMBER.finditer(text) if not _NO_TIME.search(text, 0, n.start())]


def _of_horizons(texts: list[str], horizons: Sequence[float]) -> list[int] | None:
    """The column of each horizon, if exactly one family of like names covers them all."""
    sizes = Counter(_family(number) for text in texts for number in _times(text))

    def claim(number: re.Match[str]) -> tuple[bool, int, int]:
        # Of several numbers, the horizon has a unit, or else varies by column, or else is last.
        has_unit = bool(_UNIT.match(number.string, number.end()))
        return has_unit, sizes[_family(number)], number.start()

    families: dict[Any, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for column, text in enumerate(texts):
        if number := max(_times(text), key=claim, default=None):
            families[_family(number)][time_text(float(number[0]))].append(column)
    matches = [[_named_after(h, by_time) for h in horizons] for by_time in families.values()]
    covering = [columns for columns in matches if all(columns)]
    units = {
        unit[1][0] for text in texts for n in _times(text) if (unit := _UNIT.match(text, n.end()))
    }
    if len(units) > 1 and len(horizons) == 1:
        return None  # the 3 of p_3m, beside p_1y and p_5y, need not be in y's unit
    if len(covering) != 1 or any(len(columns) > 1 for columns in covering[0]):
        return None
    return [column for [column] in covering[0]]


def _named_after(horizon: float, by_time: dict[str, list[int]]) -> list[int]:
    """A name may round a long horizon to whole units, as risk_183 does half of 365.25 days."""
    rounded = {math.floor(horizon), math.ceil(horizon)} if horizon > 30 else ()
    return by_time[time_text(horizon)] or [c for t in rounded for c in by_time[time_text(t)]]


def _family(number: re.Match[str]) -> tuple[str, str]:
    """The name without that number; "year" and "years" are alike."""
    text = number.string
    unit = _UNIT.match(text, number.end())
    after = unit[1][0] + text[unit.end() :] if unit else text[number.end() :]
    return text[: number.start()], after
