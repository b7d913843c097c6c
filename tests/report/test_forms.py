"""Every form holds the same report, keeps names as text, and holds no rows."""

import html
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.exceptions import NotFittedError
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_pairboot import PairedBootstrapComparison
from tests.helpers import binary_cohort, compare


def forms(comparison):
    page = comparison.to_html(plots=False)
    texts = [comparison.summary(full=True), comparison.to_markdown(), html.unescape(page)]
    texts += [html.unescape(comparison._repr_html_()), comparison.to_json()]
    return [" ".join(text.split()) for text in texts]


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_every_form_states_the_answer_and_the_record(review):
    report, events = strict(review.to_json()), int(review.support_.events[0])
    *readable, _ = forms(review)
    for text in readable:
        for expected in (
            *report["answer"],
            *report["not_covered"],
            "8675309",
            "1,200 rows in 600 groups",
            f"{events} events with y = 1 ({events / 12:.1f}%)",
            "2024-01-01 to 2024-04-02",
            "v3 against v4 (Zürich)",
            f"scikit-learn {sklearn.__version__}",
            report["method"]["fingerprint"],
        ):
            assert expected in text.replace("\\", "")


@pytest.mark.parametrize("name", ["results", "scores", "percentages", "calibration"])
def test_json_holds_the_tables_unrounded(review, name):
    table = getattr(review, f"{name}_")
    stored = pd.DataFrame(strict(review.to_json())[name]).astype(table.dtypes)
    pd.testing.assert_frame_equal(stored, table, check_exact=True)


def test_json_keeps_every_key_of_version_1(review):
    """Removing or renaming a key takes a new format_version, and a new file."""
    report = strict(review.to_json())
    assert report["format_version"] == 1
    for path, keys in json.loads(Path(__file__).with_name("format_1.json").read_text()).items():
        found = report
        for step in filter(None, path.split(".")):
            found = found[step][0] if isinstance(found[step], list) else found[step]
        assert {key: type(found[key]).__name__ for key in keys} == keys


def test_files_are_utf8(review, tmp_path):
    for write in (review.to_markdown, review.to_json, lambda p: review.to_html(p, plots=False)):
        text = write(tmp_path / "report")
        assert "Zürich" in text
        assert (tmp_path / "report").read_bytes() == text.encode("utf-8")


def test_notes_of_any_kind_fit_in_json(review):
    notes = {1: np.float32(0.5), "on": pd.Timestamp("2024-05-01"), "x": [np.nan], "s": "\udc80"}
    copy = pickle.loads(pickle.dumps(review)).set_params(notes=notes)
    expected = {"1": 0.5, "on": "2024-05-01T00:00:00", "x": [None], "s": "\udc80"}
    assert strict(copy.to_json().encode())["notes"] == expected


def test_reports_describe_the_fit_not_later_parameters_or_versions(monkeypatch):
    predictions, y = binary_cohort()
    comparison = compare(predictions, y, scoring="roc_auc", margin=0.01, n_resamples=100)
    restored = pickle.loads(pickle.dumps(comparison))
    before = comparison.to_json()
    restored.set_params(confidence_level=0.5, method="bca", margin=9, refit=True, baseline="new")
    monkeypatch.setattr(np, "__version__", "99.0")
    assert restored.to_json() == before


def test_names_stay_text_in_html(hostile):
    for page in (hostile.to_html(plots=False), hostile._repr_html_()):
        assert not re.search("<script|<img", page)
        assert page.count("<td") == page.count("</td>")
        assert "<script>alert(1)</script>" in html.unescape(page)


def test_names_stay_text_in_markdown(hostile):
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    page = parser.render(hostile.to_markdown())
    own = {"h1", "h2", "h3", "p", "ul", "li", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", page)) == own
    items = [html.unescape(item) for item in re.findall(r"<(?:td|li)[^>]*>(.*?)</", page)]
    names = ["_a|b $x^$\\n*c*", "<script>alert(1)</script>", *hostile.support_.segment[1:]]
    assert set(names + hostile.notes.splitlines()) <= set(items)


def test_json_keeps_names_as_they_are(hostile):
    assert strict(hostile.to_json())["models"] == list(hostile.scores_.model[:2])


def test_no_form_quotes_rows_ids_or_error_messages():
    def picky(y, prediction):
        if len(set(prediction)) < 62:
            raise ValueError(f"SECRET prediction {prediction[0]}")
        return prediction.mean()

    rng = np.random.default_rng(0)
    comparison = compare(
        {"a": rng.random(100), "b": rng.random(100)},
        rng.random(100),
        scoring=make_scorer(picky),
        groups=["SECRET", "secret", *(f"SECRET{i}" for i in range(98))],
        ids=[f"SECRET{i}" for i in range(100)],
        n_resamples=100,
    )
    assert comparison.diagnostics_.message.str.contains("SECRET").sum() == 2
    for text in forms(comparison):
        assert "secret" not in text.lower()
        assert "ValueError" in text
    counts = [row["count"] for row in strict(comparison.to_json())["undefined"]]
    assert counts == [comparison.undefined_["count"].sum()]


def test_a_segment_of_one_row_does_not_give_that_row_away():
    losses = {"old": np.append(np.arange(99.0), 77.13), "new": np.append(np.ones(99), 33.17)}
    comparison = compare(losses, scoring="mean_loss", by=np.arange(100) == 99, n_resamples=100)
    assert comparison.scores_.score.iloc[-1] == pytest.approx(33.17)
    for text in forms(comparison):
        assert not re.search(r"77\.13|33\.17|43\.96", text)
        assert "withheld" in text


def test_long_tables_keep_the_adverse_rows_and_say_what_is_left_out():
    by = np.arange(2000) // 40
    new = 1 + np.where(by == 49, 0.5, -0.1) + np.resize([0.1, -0.1], 2000)
    losses = {"old": np.ones(2000), "new": new}
    comparison = compare(losses, scoring="mean_loss", by=by, n_resamples=100)
    full, short = comparison.summary(full=True), comparison.summary(full=True, max_rows=5)
    assert len(re.findall(r"\n  by=\d+ .* (?:better|worse)", full)) == 50
    assert max(map(len, full.splitlines())) <= 100
    assert re.search(r"\n  by=49 .* worse", short)
    assert "Showing 5 of 50 rows" in short
    with pytest.raises(ValueError, match="max_rows must be a positive"):
        comparison.summary(max_rows=0)


def test_a_notebook_shows_the_report_once_fitted_and_diagrams_otherwise(review):
    fragment = review._repr_mimebundle_()["text/html"]
    assert "<html" not in fragment
    rules = re.findall(r"^\s*([^@\s].*?) \{", fragment.partition("</style>")[0], re.MULTILINE)
    assert {selector.split()[0] for rule in rules for selector in rule.split(",")} == {
        ".pairboot-report"
    }
    for diagram in (PairedBootstrapComparison(), make_pipeline(FunctionTransformer(), review)):
        assert "sk-estimator" in diagram._repr_html_()
        assert "pairboot-report" not in diagram._repr_html_()


@pytest.mark.parametrize("method", ["summary", "to_markdown", "to_html", "to_json", "plot"])
def test_there_is_no_report_before_fit(method):
    with pytest.raises(NotFittedError):
        getattr(PairedBootstrapComparison(), method)()


def test_without_matplotlib_only_the_plots_are_missing(review, monkeypatch):
    for name in ["matplotlib", *(name for name in sys.modules if name.startswith("matplotlib."))]:
        monkeypatch.setitem(sys.modules, name, None)
    assert review.to_html() == review.to_html(plots=False)
    for ask in (review.plot, lambda: review.to_html(plots="roc")):
        with pytest.raises(ImportError, match=r"sklearn-pairboot\[plot\]"):
            ask()


def test_importing_the_package_loads_neither_matplotlib_nor_jinja():
    code = "import sys, sklearn_pairboot; print({'matplotlib', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
