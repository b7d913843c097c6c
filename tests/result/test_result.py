"""Nothing that is done to a result changes it, and it holds nothing of single rows."""

import dataclasses
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer

import sklearn_pairboot
from sklearn_pairboot import ComparisonResult, PairedBootstrapSelector, read_json
from sklearn_pairboot._result.records import Design, MetricInfo
from sklearn_pairboot._result.table import Tables
from tests.helpers import compare
from tests.report.test_forms import forms
from tests.result import cases
from tests.result.test_stored import TABLES


@pytest.mark.parametrize("view", [lambda c: c, lambda c: c.result_], ids=["comparison", "result"])
def test_editing_what_is_handed_out_changes_nothing(view):
    comparison = cases.frozen()
    subject, interval = view(comparison), comparison.confidence_interval(0.9)
    before = subject.to_json(replicates=True), subject.summary(), repr(subject.check())
    for name in TABLES:
        table, kept = getattr(subject, f"{name}_"), getattr(subject, f"{name}_").copy()
        table.iloc[:, 0] = "edited"
        del table[table.columns[1]]
        assert_frame_equal(getattr(subject, f"{name}_"), kept)
    subject.replicates_.sort(axis=0)
    subject.differences_.fill(0)
    subject.design_.clear()
    assert (subject.to_json(replicates=True), subject.summary(), repr(subject.check())) == before
    assert_frame_equal(comparison.confidence_interval(0.9), interval)


def test_editing_the_inputs_after_the_fit_changes_nothing():
    def fitted():
        risks, y = cases.pair()
        design = {"sample_weight": 1.0 + cases.ROW % 2, "groups": cases.ROW // 2}
        comparison = compare(risks, y, scoring="brier_score", n_resamples=100, **design)
        return comparison, [*risks.values(), y, *design.values()]

    comparison, inputs = fitted()
    for values in inputs:
        values[:] = 0
    assert comparison.to_json() == fitted()[0].to_json()


def test_a_result_cannot_be_changed():
    comparison = cases.frozen()
    result = comparison.result_
    comparison.notes["Reviewers"].append("C")
    assert result.notes["Reviewers"] == ("A", "B")
    for name in ("baseline", "results_", "other"):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(result, name, None)
    rows = result.tables.results
    for mapping in (result.metrics, result.notes, result.provenance.versions, rows.overall[0]):
        with pytest.raises(TypeError, match="does not support item assignment"):
            mapping["x"] = 1
    assert not pickle.loads(pickle.dumps(result)).replicates.scores.flags.writeable


def test_the_size_of_a_result_does_not_grow_with_the_rows():
    def size(n):
        losses = dict(zip("ab", np.random.default_rng(0).random((2, n)), strict=True))
        return len(pickle.dumps(compare(losses, scoring="mean_loss", n_resamples=100).result_))

    assert size(20_000) < size(200) + 1000


def test_a_result_can_be_made_of_plain_values(pyplot):
    keys = {"segment": ["all"], "metric": ["error"], "model": ["only"], "n_undefined": [0]}
    result = ComparisonResult(
        models=["only"],
        baseline="only",
        metrics={"error": MetricInfo(direction="lower")},
        tables=Tables.of(
            scores=keys | {"score": [2.0], "std_error": [0.1], "ci_low": [1.8], "ci_high": [2.2]}
        ),
        design=Design(resampling="cross-validation", refit="cv", n_resamples=10),
    )
    assert "'only' scores 2.00 on error" in result.summary()
    assert result.to_html().count("<img") == 1
    assert read_json(result.to_json()).summary() == result.summary()
    assert "pairboot-report" in result._repr_html_()


def test_subjects_ids_stay_with_the_comparison():
    comparison = cases.multi_state()
    assert "'s16'" in comparison.diagnostics_.message[0]
    for text in (*forms(comparison), str(pickle.dumps(comparison.result_))):
        assert "end on entering a state" in text
        assert "s16" not in text


@pytest.mark.parametrize("text", ["SECRET", "a: SECRET", "only one class\nSECRET."])
def test_the_text_of_an_exception_stays_with_the_comparison(text):
    def picky(y, prediction):
        if len(set(y)) < 63:
            raise ValueError(text)
        return prediction.mean()

    comparison = compare({"a": np.arange(100.0)}, np.arange(100.0), scoring=make_scorer(picky))
    assert list(comparison.undefined_.reason) == [f"ValueError: {text}"]
    assert not any("SECRET" in form for form in forms(comparison))
    assert b"SECRET" not in pickle.dumps(comparison.result_)


def test_a_segment_of_one_row_is_not_in_the_replicates_or_the_variances():
    comparison = cases.refitted(
        refit=True, cv=[(range(70), range(70, 120))], n_resamples=20, by=np.arange(120) == 119
    )
    result = read_json(comparison.to_json(replicates=True))
    assert np.isfinite(comparison.replicates_[:, -1]).any()
    assert np.isnan(result.replicates_[:, -2:]).all()
    assert np.isnan(result.differences_[:, -1]).all()
    assert_array_equal(result.replicates_[:, :-2], comparison.replicates_[:, :-2])
    assert result.variance_.iloc[-1, -2:].isna().all()


def test_a_bin_of_one_row_is_not_stored():
    risk = np.append(np.resize([0.2, 0.4], 199), 0.987654)
    comparison = compare({"m": risk}, np.arange(200) % 3 == 0, scoring="brier_score")
    [curve] = json.loads(comparison.to_json())["curves"]
    assert curve["lines"]["m"]["x"] == pytest.approx([0.2, 0.4])


def test_a_second_fit_that_fails_leaves_the_comparison_unfitted():
    comparison = cases.cross_validated()
    with pytest.raises(ValueError, match="rows"):
        comparison.set_params(notes="second").fit(np.ones((5, 1)), [1, 2])
    assert not [name for name in vars(comparison) if name.endswith("_")]
    for name in ("results_", "result_", "design_", "replicates_"):
        assert not hasattr(comparison, name)
    for method in (comparison.summary, comparison.check, comparison.confidence_interval):
        with pytest.raises(NotFittedError):
            method()
    assert "pairboot-report" not in comparison._repr_html_()


def test_a_second_fit_that_fails_leaves_the_selector_unfitted():
    X = pd.DataFrame({"x": np.arange(40.0)})
    selector = PairedBootstrapSelector({"line": LinearRegression()}, cv=4, n_resamples=8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sklearn_pairboot.PairbootWarning)
        selector.fit(X, np.sin(X.x))
    with pytest.raises(ValueError, match="rows"):
        selector.fit(X, [1, 2])
    with pytest.raises(NotFittedError):
        selector.predict(X)


def test_the_types_that_methods_return_are_public(pyplot):
    comparison = cases.CASES["delong"]()
    assert isinstance(comparison.check(), sklearn_pairboot.Check)
    assert isinstance(comparison.winner_score(), sklearn_pairboot.Winner)
    assert isinstance(comparison.plot(), sklearn_pairboot.Display)
