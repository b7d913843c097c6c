"""Collects the warnings of each fit, also where several run in threads of one process."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

Caught = list[tuple[str, str]]
"""The category and text of each warning."""

_lock = threading.Lock()
_stack = ExitStack()
_by_thread: dict[int, list[Caught]] = {}


@contextmanager
def gathered() -> Iterator[Caught]:
    """Yield the list that this thread's warnings go to, in place of being shown.

    Filters are global, so the first thread to enter sets them and the last to leave undoes them.
    """
    caught: Caught = []
    thread = threading.get_ident()
    with _lock:
        if not _by_thread:
            _install()
        _by_thread.setdefault(thread, []).append(caught)
    try:
        yield caught
    finally:
        with _lock:
            _by_thread[thread].pop()
            if not _by_thread[thread]:
                del _by_thread[thread]
            if not _by_thread:
                _stack.close()


def _install() -> None:
    _stack.enter_context(warnings.catch_warnings())
    show = warnings.showwarning

    def keep(message: Any, category: type[Warning], *arguments: Any, **options: Any) -> None:
        if lists := _by_thread.get(threading.get_ident()):
            lists[-1].append((category.__name__, str(message)))
        else:
            show(message, category, *arguments, **options)

    warnings.simplefilter("always")
    warnings.simplefilter("ignore", ResourceWarning)  # of whatever happens to be collected
    warnings.showwarning = keep  # type: ignore[assignment]
