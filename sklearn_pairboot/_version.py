"""The versions that packaging and reports read."""

import platform

import numba
import numpy
import pandas
import scipy
import sklearn

__version__ = "0.2.0.dev0"


def current_versions() -> dict[str, str]:
    """Of this package and of what its numbers depend on."""
    return {
        "sklearn_pairboot": __version__,
        "python": platform.python_version(),
        "scikit-learn": sklearn.__version__,
        **{library.__name__: library.__version__ for library in (numpy, scipy, pandas, numba)},
    }
