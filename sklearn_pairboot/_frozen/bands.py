"""Which resamples the bands of curves and charts are made of."""

import copy
import math

from .._resampling.schemes import Scheme
from .study import FrozenStudy

_MANY_UNITS = 50_000
_SHARE_REDRAWN, _BEYOND_ENDS = 0.25, 25  # the second counts replicates
_MOST_HEIGHTS = 25_000_000


def band_scheme(study: FrozenStudy, alpha: float, n_points: int) -> Scheme:
    """The resamples behind bands: all, or the first of them where drawing takes long.

    Counts are not kept, and drawing them again would cost over half of what the fit did. Nor may
    the heights of all `n_points` outgrow the memory that the fit was allowed.
    """
    scheme = copy.copy(study.scheme)
    if study.cohort.n_units >= _MANY_UNITS and study.design.resampling != "given":
        needed = max(_SHARE_REDRAWN * scheme.size, _BEYOND_ENDS / alpha)
        scheme.size = min(scheme.size, scheme.batch_size * math.ceil(needed / scheme.batch_size))
    scheme.size = min(scheme.size, max(_MOST_HEIGHTS // n_points, math.ceil(_BEYOND_ENDS / alpha)))
    return scheme
