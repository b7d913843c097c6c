import numpy as np
import pandas as pd
import pytest

from sklearn_pairboot import Windows
from tests.helpers import binary_cohort, compare


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("agg")
    import matplotlib.pyplot as plt

    yield plt
    plt.close("all")


@pytest.fixture(scope="session")
def review():
    """A comparison with something in every table."""
    predictions, y = binary_cohort(1200)
    return compare(
        predictions,
        y,
        scoring=["roc_auc", "brier_score", "observed_expected"],
        groups=np.arange(1200) // 2,
        dates=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1200) // 13, "D"),
        by=Windows("M"),
        margin={"roc_auc": 0.01},
        notes={"Models": "v3 against v4 (Zürich)"},
        n_resamples=300,
        random_state=8675309,
    )


@pytest.fixture(scope="session")
def hostile():
    """Names that are markup in HTML, Markdown or matplotlib."""
    predictions, y = binary_cohort()
    return compare(
        {"<script>alert(1)</script>": predictions["old"], "_a|b $x^$\n*c*": predictions["new"]},
        y,
        scoring={"`auc` $\\bad$": "roc_auc"},
        by=pd.Series(np.resize(["[a](http://b.c)", "![i](j) &amp; </td>"], 400), name="__s__"),
        notes="# heading\n1. item\n> quote\n- item\n---\n[x]: y\n<img src=x onerror=alert(1)>",
        n_resamples=200,
    )
