"""
Which of a search's candidates are really in the running?
=========================================================

A search names one winner, but its lead may be luck, and its score is too good for having been the
highest of many.

The data are the Wisconsin breast cancer measurements that ship with scikit-learn.
"""

# %%
# Search, then compare the leaders
# --------------------------------

import matplotlib.pyplot as plt
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pairboot import PairedBootstrapComparison, PairedBootstrapSelector

X, y = load_breast_cancer(return_X_y=True)
pipeline = make_pipeline(StandardScaler(), PCA(), LogisticRegression())
grid = {"pca__n_components": [1, 2, 3, 5, 10, 20], "pca__whiten": [False, True]}
search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3).fit(X, y)

options = {"random_state": 0, "verbose": False}
leaders = PairedBootstrapComparison.from_search(search, top=5, **options).fit(X, y)
print("Cannot be told from the best:", *leaders.confidence_set(), sep="\n  ")
winner = leaders.winner_score()
print(f"{winner.model} scores {winner.apparent_score:.4f}; expect {winner.score:.4f}.")

# %%
# Keep the simplest model that is good enough
# -------------------------------------------
# The selector takes the models in order of preference. Like ``from_search`` it races them: of 200
# folds, each runs only those that could change the choice.

by_size = {
    f"{k} components": clone(pipeline).set_params(pca__n_components=k) for k in (1, 2, 5, 20)
}
selector = PairedBootstrapSelector(by_size, scoring="log_loss", **options).fit(X, y)
print("Chosen:", selector.best_name_)
print(selector.comparison_.scores_[["model", "score", "n_fits"]].to_string(index=False))

selector.comparison_.plot(kind="intervals")
plt.show()
