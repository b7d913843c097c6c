"""What one fit makes of all rows, by which a model's stored fits are checked.

A digest cannot see all that code may read. Its effects show whatever their cause.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .._counts import Array
from .._leaks.nested import fitted_parts
from .._predict.fitted import Fitted
from .assessor import Assessor
from .stored import METHODS

Witness = dict[str | None, list[Array]]
"""By the name of a metric; what holds for any metric is under None."""

_TOLERANCE = 1e-12  # threads may add up the same terms in another order


def observe(assessor: Assessor, model: Fitted, *, with_scores: bool) -> Witness:
    """Every answer of `model`, which stands on all rows; its scores, if metrics read more of it.

    The test rows alone would miss an edit that touches few rows. Training rows may be more than a
    model or a scorer can answer for, and then that part is left out.
    """
    answers: list[Any] = []
    seen: dict[str | None, Any] = {None: answers}
    for method in METHODS:
        with suppress(Exception):
            answers.append(model.output(method))
    # A candidate that loses in this resample may win in another.
    for part in fitted_parts(model.estimator):
        if isinstance(table := vars(part).get("cv_results_"), Mapping):
            answers += [column for name, column in table.items() if name.startswith("mean_test")]
    if with_scores:
        with suppress(Exception):
            rows = assessor.sample.weighted_rows()
            counts = np.ones((1, np.unique(assessor.sample.unit[rows]).size), np.uint8)
            predictions = assessor.predict([model, model], rows)  # a pair of scorers has two sides
            scores = assessor.score(rows, predictions, [counts]).values[0, 0]
            seen |= {m.name: [predictions[j], scores[j]] for j, m in enumerate(assessor.metrics)}
    return {name: list(_arrays_in(found)) for name, found in seen.items()}


def _arrays_in(seen: Any) -> Iterator[Array]:
    """The numbers and labels in any nesting of lists."""
    if isinstance(seen, list | tuple) and not all(map(np.isscalar, seen)):
        for part in seen:
            yield from _arrays_in(part)
    elif isinstance(seen, list | tuple) or hasattr(seen, "__array__"):
        values = np.asarray(seen)
        yield values if values.dtype.kind in "biuf" else values.astype(str)


def agree(first: Witness, second: Witness) -> bool:
    """Whether two fits of one resample did the same, but for the last digits."""
    pairs = [(first[name], second[name]) for name in first.keys() & second.keys()]
    # A model without any of the usual methods has shown nothing, unless a metric has scored both.
    has_shown = any(array.size for arrays, _ in pairs for array in arrays)
    return has_shown and all(len(a) == len(b) and all(map(_are_close, a, b)) for a, b in pairs)


def _are_close(a: Array, b: Array) -> bool:
    if a.dtype != b.dtype or a.shape != b.shape or a.dtype.kind != "f":
        return a.dtype == b.dtype and np.array_equal(a, b)
    finite = np.abs(a[np.isfinite(a)])
    floor = _TOLERANCE * np.median(finite) if finite.size else 0
    return np.allclose(a, b, rtol=_TOLERANCE, atol=floor, equal_nan=True)
