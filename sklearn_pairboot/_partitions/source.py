"""The public name for rows that are read in pieces."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._predict.precomputed import check_model_names
from .._predict.runs import Several


@dataclass(frozen=True, eq=False)
class Partitions:
    """Predictions that are read piece by piece, so that they need not fit in memory.

    Pass it to ``fit`` as ``X``. Then ``y``, ``groups``, ``ids``, ``sample_weight``, ``exposure``,
    ``by`` and the values of ``score_params`` are names of columns. It needs PyArrow.

    Parameters
    ----------
    source : path, list of paths, dataset, stream or frame
        A Parquet file, folder or glob; an Arrow dataset, table or stream, or an iterator of
        tables; a polars ``LazyFrame``; a DuckDB relation; a Dask ``DataFrame``; or a frame in
        memory. A stream can be fitted once.
    models : list of str, or dict
        The column of each model. A dict gives each model's name its column or, for several
        classes, a list with a column per class.

    Examples
    --------
    >>> from sklearn_pairboot import Partitions
    >>> Partitions("clicks/*.parquet", models=["old", "new"]).columns_of_models
    {'old': ['old'], 'new': ['new']}
    """

    source: Any
    _: KW_ONLY
    models: Sequence[str] | Mapping[str, str | Sequence[str]]

    def __post_init__(self) -> None:
        self.columns_of_models  # noqa: B018 - it raises for what is no list of names

    @property
    def columns_of_models(self) -> dict[str, list[str]]:
        """The columns that each model reads."""
        given: Any = [self.models] if isinstance(self.models, str) else self.models
        pairs = list(given.items()) if isinstance(given, Mapping) else [(k, k) for k in given]
        for runs in (own for _, own in pairs if isinstance(own, Several)):
            raise TypeError(
                f"Partitions does not take {type(runs).__name__}: a model is one set of columns. "
                "To allow for how its runs vary, compare rows that fit in memory."
            )
        found = [(str(k), list(v) if isinstance(v, list | tuple) else [v]) for k, v in pairs]
        if not all(own and all(isinstance(name, str) for name in own) for _, own in found):
            raise TypeError(
                "models must name columns of the source, as in models=['old', 'new']; "
                f"got {self.models!r:.60}."
            )
        check_model_names([name for name, _ in found], "models")
        return dict(found)
