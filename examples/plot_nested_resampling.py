"""
Is the tuned pipeline better, if both are trained again?
========================================================

A test set compares two fitted models. To compare two procedures, everything that they learn from
data, tuning included, has to be repeated on every resample.

The data are the diabetes records that ship with scikit-learn.
"""

# %%
# Two procedures
# --------------
# The search is part of the second, so it runs again inside each resample.

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pairboot import PairedBootstrapComparison

X, y = load_diabetes(return_X_y=True)
search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 5, 15, 45]}, cv=3)
models = {
    "ridge": make_pipeline(StandardScaler(), Ridge()),
    "tuned neighbours": make_pipeline(StandardScaler(), search),
}
options = {"scoring": "mean_absolute_error", "n_resamples": 60, "random_state": 0, "verbose": False}

# %%
# Nested cross-validation
# -----------------------
# This uses every row for testing. Keep the default of 200 resamples for a result that you report.

nested = PairedBootstrapComparison(models, refit=True, keep=True, **options).fit(X, y)
print(nested.summary())

# %%
# How stable was the tuning?
# --------------------------
# ``keep`` has kept each fold's choice. The gap between the apparent and the test score shows how
# much each procedure overfits.

print(nested.fold_params_.value_counts(["parameter", "value"], dropna=False).to_string())
print(nested.fold_scores_.groupby("model")[["apparent_score", "test_score"]].mean())

# %%
# One given split
# ---------------
# Here the training and the test rows are each bootstrapped. A model gets each drawn row once, or
# else a row's copy would be its nearest neighbour. The variance shows which side needs more rows.

split = [(np.arange(300), np.arange(300, len(y)))]
held_out = PairedBootstrapComparison(models, refit=True, cv=split, **options).fit(X, y)
print(held_out.variance_.to_string(index=False))

# %%
# Both intervals
# --------------

_, ax = plt.subplots(figsize=(6, 2.2), layout="constrained")
for label, comparison in {"one split": held_out, "cross-validation": nested}.items():
    row = comparison.results_.iloc[0]
    ax.errorbar(row.difference, label, xerr=(row.ci_high - row.ci_low) / 2, fmt="o", capsize=4)
ax.axvline(0, color="grey")
ax.set(xlabel="mean absolute error: tuned neighbours minus ridge", ylim=(-0.6, 1.6))
plt.show()
