"""Where scikit-learn would make up a score and warn, it is made to raise."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal

# How scikit-learn says that it returns a made-up number for the metric as a whole. What it
# substitutes for one class within an average ("in labels with no ...") stands.
_SUBSTITUTED = (
    r"(?s).*(due to no|Only one class|No positive class found|No (negative|positive) samples"
    r"|not well-defined|_likelihood_ratio`)"
)

Policy = Literal["raise", "keep", "ignore all"]

_lock = threading.Lock()
_stack = ExitStack()
_policies: dict[int, Policy] = {}  # by thread


class _ByPolicy(type):
    """Makes a category that matches every warning, but only in the threads under its `policy`."""

    policy: Policy

    def __subclasscheck__(cls, subclass: type) -> bool:
        return _policies.get(threading.get_ident()) == cls.policy


class _WhileRaising(Warning, metaclass=_ByPolicy):
    policy: Policy = "raise"


class _WhileIgnoring(Warning, metaclass=_ByPolicy):
    policy: Policy = "ignore all"


@contextmanager
def substitutions(policy: Policy) -> Iterator[None]:
    """Warning filters are global, so all threads share one set, which the last to leave undoes."""
    thread = threading.get_ident()
    with _lock:
        if not _policies:
            _stack.enter_context(warnings.catch_warnings())
            # These come of the draws, and would be repeated for thousands of them.
            warnings.filterwarnings("ignore", module=r"sklearn\.|numpy\.")
            warnings.filterwarnings("error", message=_SUBSTITUTED, category=_WhileRaising)
            warnings.filterwarnings("ignore", category=_WhileIgnoring)
        outer, _policies[thread] = _policies.get(thread), policy
    try:
        yield
    finally:
        with _lock:
            if outer is None:
                del _policies[thread]
            else:
                _policies[thread] = outer
            if not _policies:
                _stack.close()
