"""What one resample's fits make of all rows, by which stored resamples are checked.

No digest of code sees all that the code reads. Its effects show whatever their cause.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._counts import Array
from .._leaks.nested import fitted_parts
from .._predict.fitted import Fitted
from .assessor import Assessor

Witness = list[Array]

_TOLERANCE = 1e-12  # threads may add up the same terms in another order


def observe(
    assessor: Assessor, models: Sequence[Fitted], model_of_side: Sequence[int]
) -> list[Any]:
    """Every answer of `models`, which stand on all rows, and the scores of them.

    The test rows alone would miss an edit that touches few rows. Training rows may be more than a
    model or a scorer can answer for, and then that part is left out.
    """
    seen: list[Any] = []
    for model in models:
        for method in ("predict", "predict_proba", "decision_function"):
            with suppress(Exception):
                seen.append(model.output(method))
        # A candidate that loses in this resample may win in another.
        for part in fitted_parts(model.estimator):
            if isinstance(table := vars(part).get("cv_results_"), Mapping):
                seen += [column for name, column in table.items() if name.startswith("mean_test")]
    with suppress(Exception):
        rows = assessor.sample.weighted_rows()
        counts = np.ones((1, np.unique(assessor.sample.unit[rows]).size), np.uint8)
        seen.append(predictions := assessor.predict([models[side] for side in model_of_side], rows))
        seen.append(assessor.score(rows, predictions, [counts]).values)
    return seen


def arrays_in(seen: Any) -> Iterator[Array]:
    """The numbers and labels in any nesting of lists."""
    if isinstance(seen, list | tuple) and not all(map(np.isscalar, seen)):
        for part in seen:
            yield from arrays_in(part)
    elif isinstance(seen, list | tuple) or hasattr(seen, "__array__"):
        values = np.asarray(seen)
        yield values if values.dtype.kind in "biuf" else values.astype(str)


def agree(first: Witness, second: Witness) -> bool:
    """Whether two fits of one resample did the same, but for the last digits."""
    return len(first) == len(second) and all(map(_are_close, first, second))


def _are_close(a: Array, b: Array) -> bool:
    if a.dtype != b.dtype or a.shape != b.shape or a.dtype.kind != "f":
        return a.dtype == b.dtype and np.array_equal(a, b)
    finite = np.abs(a[np.isfinite(a)])
    floor = _TOLERANCE * np.median(finite) if finite.size else 0
    return np.allclose(a, b, rtol=_TOLERANCE, atol=floor, equal_nan=True)
