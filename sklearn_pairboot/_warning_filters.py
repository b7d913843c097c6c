"""What becomes of the warnings of users' code, thread by thread.

Python's filters are global. So all threads share one set, whose categories match by what the
current thread is doing; the first thread to enter installs it, and the last to leave undoes it.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Literal, NamedTuple

# How scikit-learn says that it returns a made-up number for the metric as a whole. What it
# substitutes for one class within an average ("in labels with no ...") stands.
_SUBSTITUTED = (
    r"(?s).*(due to no|Only one class|No positive class found|No (negative|positive) samples"
    r"|not well-defined|_likelihood_ratio`)"
)

Policy = Literal["raise", "keep", "ignore all"]
Caught = list[tuple[str, str]]
"""The category and text of each warning."""


class _Mode(NamedTuple):
    policy: Policy | None = None
    caught: Caught | None = None


_lock = threading.Lock()
_undo = ExitStack()
_modes: dict[int, _Mode] = {}  # by thread
_installed: list[Any] = []


def _mode() -> _Mode:
    return _modes.get(threading.get_ident(), _Mode())


class _ByPolicy(type):
    """Makes a category that matches every warning, but only in threads under its `policies`."""

    policies: tuple[Policy, ...]

    def __subclasscheck__(cls, subclass: type) -> bool:
        return _mode().policy in cls.policies if cls.policies else _mode().caught is not None


class _WhileGathering(Warning, metaclass=_ByPolicy):
    policies = ()


class _WhileScoring(Warning, metaclass=_ByPolicy):
    policies = ("raise", "keep")


class _WhileRaising(Warning, metaclass=_ByPolicy):
    policies = ("raise",)


class _WhileIgnoring(Warning, metaclass=_ByPolicy):
    policies = ("ignore all",)


@contextmanager
def gathered() -> Iterator[Caught]:
    """Yield the list that this thread's warnings go to, in place of being shown."""
    caught: Caught = []
    with _entered(_Mode(None, caught)):
        yield caught


def substitutions(policy: Policy) -> AbstractContextManager[None]:
    """Whether scikit-learn raises, or keeps the score that it makes up, while a scorer runs."""
    return _entered(_Mode(policy, _mode().caught))


@contextmanager
def _entered(mode: _Mode) -> Iterator[None]:
    thread = threading.get_ident()
    with _lock:
        if not _modes:
            _divert_warnings()
        # A model's fit may have put a filter of its own in front.
        if not _modes or warnings.filters[: len(_installed)] != _installed:
            _put_filters_first()
        outer, _modes[thread] = _modes.get(thread), mode
    try:
        yield
    finally:
        with _lock:
            if outer is None:
                del _modes[thread]
            else:
                _modes[thread] = outer
            if not _modes:
                _undo.close()


def _divert_warnings() -> None:
    _undo.enter_context(warnings.catch_warnings())
    show = warnings.showwarning

    def keep(message: Any, category: type[Warning], *arguments: Any, **options: Any) -> None:
        if (caught := _mode().caught) is None:
            show(message, category, *arguments, **options)
        elif category is not ResourceWarning:  # of whatever happens to be collected
            caught.append((category.__name__, str(message)))

    warnings.showwarning = keep  # type: ignore[assignment]


def _put_filters_first() -> None:
    warnings.filterwarnings("always", category=_WhileGathering)
    # These come of the draws, and would be repeated for thousands of them.
    warnings.filterwarnings("ignore", module=r"sklearn\.|numpy\.", category=_WhileScoring)
    warnings.filterwarnings("error", message=_SUBSTITUTED, category=_WhileRaising)
    warnings.filterwarnings("ignore", category=_WhileIgnoring)
    _installed[:] = warnings.filters[:4]
