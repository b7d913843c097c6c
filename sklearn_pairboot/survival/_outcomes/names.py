"""What the names of columns say about a censored outcome."""

import re
from typing import Any

TIME = {"time", "duration"}
ENTRY = "entry"
"""The one name that is read as delayed entry."""
EVENT = {"event", "status", "cause"}
CENSORED = {"censored", "iscensored", "alive", "isalive", "survived"}
"""True where there was no event."""
FLAGS = EVENT | CENSORED | {"cens", "censor", "cnsr", "observed", "delta"}
"""Any of these may say who was censored."""
UNITS = {"hour", "day", "week", "month", "quarter", "year", "yr", "mo", "wk"}
_ENTRY = {"entry", "enter", "entered", "start", "begin", "truncation", "trunc", "ltrunc"}
_ENTRY |= {"tstart", "tentry", "starttime", "entrytime", "timestart", "t0", "time0"}
_ONLY_ENTRY = {"left", "lower", "from", "in", "origin", "time1", "t1"}
_CLOCK = UNITS | {"t", "time", "at", "of", "age", "delayed", "bound"}
_END = {"stop", "tstop", "end", "exit", "right", "upper", "time2", "t2"}


def spelling(name: Any) -> str:
    """A name in lower case, with camelCase as snake_case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).casefold().strip()


def words(name: Any) -> list[str]:
    """The words of a name in lower case; units of time in the singular."""
    found = re.findall(r"[^\W_]+", spelling(name))
    return [word[:-1] if word.endswith("s") and word[:-1] in UNITS else word for word in found]


def key(name: Any) -> str:
    """A name without its case and separators."""
    return "".join(words(name))


def _is_only(name: Any, wanted: set[str]) -> bool:
    said = set(words(name)) - _CLOCK
    return bool(said) and said <= wanted


def names_entry(name: Any) -> bool:
    """Whether the name says "start of observation" and nothing else, as entry_time does."""
    return _is_only(name, _ENTRY | _ONLY_ENTRY)


def mentions_entry(name: Any) -> bool:
    """As `names_entry`, or among other words, as cohort_entry or dose_at_start do."""
    return names_entry(name) or not _ENTRY.isdisjoint(words(name))


def names_end(name: Any) -> bool:
    """Whether the name says "end of an interval" and nothing else."""
    return _is_only(name, _END)


def mentions_time(name: Any) -> bool:
    """Whether the name could be that of a length of follow-up."""
    said = words(name)
    is_time = key(name) in ("t", "followup") or "time" in key(name)
    return "age" not in said and (is_time or not (TIME | UNITS).isdisjoint(said))
