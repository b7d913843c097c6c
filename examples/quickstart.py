"""
A first comparison
==================

Does a logistic regression on ten clinical measurements predict the progression of diabetes better
than one on age, sex and body mass index alone? The data (Efron, Hastie, Johnstone and Tibshirani,
2004) ship with scikit-learn.
"""

from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pairboot import PairedBootstrapComparison

X, progression = load_diabetes(return_X_y=True, as_frame=True)
y = progression > progression.median()
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)


def fitted_on(columns):
    scaled = make_column_transformer((StandardScaler(), columns))
    return make_pipeline(scaled, LogisticRegression()).fit(X_train, y_train)


models = {"basic": fitted_on(["age", "sex", "bmi"]), "clinical": fitted_on(list(X))}
comparison = PairedBootstrapComparison(models, scoring=["roc_auc", "brier_score"], random_state=0)
comparison.fit(X_test, y_test)
print(comparison.summary())
