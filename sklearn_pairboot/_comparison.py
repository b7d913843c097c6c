"""The public estimator. It validates, runs, and leaves the rest to its result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr

from ._arguments.cells import Arguments, apply_counts, naming_rows, refuse_beside_counts
from ._arguments.inputs import record_features
from ._arguments.options import count_resamples, read_settings, read_workers, refuse_unused
from ._arguments.problem import pose
from ._findings.conclusion import Conclusion
from ._findings.study import Study
from ._folds.out_of_fold import check_options, run_out_of_fold
from ._frozen.curves import trace
from ._frozen.samples import Samples
from ._frozen.study import run_frozen
from ._inference.options import read_margins
from ._inference.planning import spread_freedom, units_table
from ._notice import Notice, warn_of
from ._parallel import Workers
from ._params import EstimatorCollection
from ._partitions.names import refuse_options
from ._partitions.run import Question, open_partitions
from ._partitions.source import Partitions
from ._predict.estimators import is_precomputed
from ._predict.runs import refuse_out_of_fold
from ._refit.details import Detail, FoldTables, read_keep
from ._refit.schemes.choice import choose_scheme, count_refits, read_refit
from ._refit.store import read_memory
from ._refit.study import RefitStudy, option_notices, run_refit
from ._resampling.schemes import read_seed
from ._result.curves import CurveKey
from ._result.methods import ResultMethods
from ._result.records import Replicates
from ._result.result import ComparisonResult
from ._result.table import ResultTable
from ._selection.contest import confidence_sets, read_contest
from ._selection.race import read_race, referee
from ._selection.search import Candidates, search_options
from ._selection.winner import Winner, find_winner, search_notices


class PairedBootstrapComparison(ResultMethods, EstimatorCollection):
    """Is the challenger really better than the baseline, and by how much?

    All models are scored on the same resamples, so what they share cancels out. With
    ``refit=False`` the models are held fixed, and intervals reflect the choice of test rows only.
    With `refit` they are trained again in every resample, tuning included, and the question
    becomes which procedure is better. No row or group is on both sides of a split; an inner split
    that cannot keep groups whole is refused.

    Parameters
    ----------
    estimators : "precomputed", estimator, list or dict, default="precomputed"
        A dict of names to estimators, a list of estimators or of ``(name, estimator)``, or one
        estimator. With "precomputed", ``X`` holds the predictions. ``clone`` discards fits, so a
        fitted model that must survive it goes in a ``FrozenEstimator``.
    scoring : str, scorer, callable, metric, list or dict, default=None
        Anything that scikit-learn takes, and: each ``"neg_x"`` as the loss ``"x"``; "gini",
        "ks", "lorenz_gini", "observed_expected", "calibration_intercept", "calibration_slope",
        "ici", "specificity", "negative_predictive_value"; "mean_loss" or "mean_score" for per-row
        values in ``X``; `at_threshold`, `partial_auc`, `sensitivity_at_specificity`, `ndcg`,
        `reciprocal_rank`, `net_benefit`, `make_metric`, `per_group` and `ScorerPair`.
        For pricing: "normalized_gini", `lift` and `tweedie_deviance`.
        None is the estimators' ``score``.
    baseline : str, default=None
        The model that the others are compared with; by default the first.
    pos_label : label, default=None
        The event of a binary outcome. It defaults to 1 for 0/1, -1/1 and booleans only.
    labels : array-like, default=None
        Every class, in the order of precomputed columns that are not named after classes.
    cv : int, splitter or list of splits, default=None
        With ``refit=True``: a number of folds (10 by default), repeated until there are
        `n_resamples`; any splitter; or one split, as ``[(train, test)]``. With precomputed
        predictions: they are out of fold, from this `cv` as ``cross_val_predict`` reads it, and
        the result is that of ``refit="cv"`` on those folds.
    refit : bool, "cv", "out-of-bag" or ".632+", default=False
        True is repeated cross-validation, as is "cv"; given one split, it bootstraps both sides
        of it. "out-of-bag" fits on the units of a bootstrap sample and scores those left out.
        ".632+" blends that score with the apparent one. No model gets copies of a row. The
        estimators themselves are never changed, and a ``FrozenEstimator`` is not refitted.
    resampling : "units", Blocks or list of arrays, default=None
        By default, units are drawn with replacement, and with `dates` the interval also allows for
        what rows share through time. "units" asks about these dates only. A list gives each
        resample's 0-based units, groups being numbered in order of first appearance.
    n_resamples : int, default=None
        2,000 by default, and at least 100; with `refit`, 200 by default.
    method : str, default="auto"
        The interval: "auto" (percentiles, widened by the parts that `widenings_` names),
        "percentile", "basic", "bca", "normal", or the analytic "delong" (AUC) and "t" (mean
        losses). Each refit scheme has its own "auto"; the out-of-bag ones also take "percentile".
    confidence_level : float, default=0.95
        Of the two-sided intervals.
    simultaneous : bool, default=False
        Whether the intervals in `results_` hold all together: the overall rows as one family,
        the segments' rows as another.
    margin : float, str or dict, default=None
        The smallest difference that matters, by metric: a number on its scale, or a percentage of
        the baseline's score such as "2%". For a calibration measure it is the tolerance around
        the target. `check` reads it, and it adds the columns ``non_inferior``, ``equivalent`` and
        ``beats_margin``.
    aggregate : dict, default=None
        ``{"name": {metric: weight, ...}}`` adds that weighted sum as a metric.
    race : bool or "auto", default=False
        With repeated folds and one metric, whether to stop fitting each model once more fits
        could hardly change which one `PairedBootstrapSelector` would choose. The tables then have
        a column ``n_fits``. "auto" races only where True would not be refused.
    keep : bool, str or list of str, default=False
        With `refit`, which of "params", "predictions" and "scores" to keep of each fit, for
        `fold_params_`, `fold_predictions_` and `fold_scores_`. True keeps all.
    notes : str or dict, default=None
        Text for the report, such as model versions and the definition of the outcome.
    n_jobs : int, default=None
        Workers: threads for kernels, joblib's active backend otherwise. Results do not depend
        on it.
    random_state : int, Generator or RandomState, default=None
        With None a seed is drawn, and kept in `seed_`.
    memory : str or joblib.Memory, default=None
        Where finished refits are kept. With the same `random_state`, a killed run resumes, a
        larger `n_resamples` adds to it, another model is fitted alone, and another metric is
        scored from the fits that are there.
    verbose : "auto" or bool, default="auto"
        Whether to show a progress bar; "auto" shows it after two seconds.

    Attributes
    ----------
    result_ : ComparisonResult
        All that was found, without rows. The tables below are new copies each time they are read.
    results_ : DataFrame
        A row per segment, metric and challenger. ``difference`` is challenger minus baseline;
        ``improvement`` is signed so that positive favours the challenger. ``verdict`` is
        "better", "worse", "unresolved", or "none" where the metric or the data cannot give one.
    scores_ : DataFrame
        A row per segment, metric and model, with pointwise intervals.
    percentages_ : DataFrame
        Each difference of a loss as a percentage of the baseline's, with its own interval.
    calibration_ : DataFrame
        Each model's level against the target, for calibration measures.
    differences_ : ndarray of shape (n_resamples, len(results_))
        NaN where undefined.
    replicates_ : ndarray of shape (n_resamples, len(scores_))
        NaN where undefined.
    support_ : DataFrame
        The data behind each segment.
    metric_support_ : DataFrame
        The units with a case and with a control, for each segment and metric.
    undefined_ : DataFrame
        Undefined replicates, counted by segment, metric and reason.
    diagnostics_ : DataFrame
        Reasons for doubt, each with what to do. One `PairbootWarning` sums them up.
    variance_ : DataFrame
        With one given split: each difference's variance from the training and the test rows.
    widenings_ : DataFrame
        The parts of the default interval that widened each one, and by what factor.
    fold_params_, fold_predictions_, fold_scores_ : DataFrame
        With `keep`: what each fit chose, its predictions by test row, and its apparent and test
        scores. They are not part of `result_`.
    design_ : dict
        How the resamples were made: unit, strata, their number, and any block length; with
        `refit`, the question answered, how the interval was made, and the ``training_share`` of
        the units that a fit saw.
    seed_ : int
        Pass it as `random_state` to repeat the run.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pairboot import PairedBootstrapComparison
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=500)
    >>> scores = {"old": y + rng.normal(0, 2, 500), "new": y + rng.normal(0, 1, 500)}
    >>> comparison = PairedBootstrapComparison(scoring="roc_auc", random_state=0).fit(scores, y)
    >>> comparison.results_.verdict.item()
    'better'
    """

    def __init__(
        self,
        estimators: Any = "precomputed",
        *,
        scoring: Any = None,
        baseline: str | None = None,
        pos_label: Any = None,
        labels: Any = None,
        cv: Any = None,
        refit: bool | str = False,
        resampling: Any = None,
        n_resamples: int | None = None,
        method: str = "auto",
        confidence_level: float = 0.95,
        simultaneous: bool = False,
        margin: Any = None,
        aggregate: Any = None,
        race: bool | str = False,
        keep: Any = False,
        notes: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        memory: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.estimators = estimators
        self.scoring = scoring
        self.baseline = baseline
        self.pos_label = pos_label
        self.labels = labels
        self.cv = cv
        self.refit = refit
        self.resampling = resampling
        self.n_resamples = n_resamples
        self.method = method
        self.confidence_level = confidence_level
        self.simultaneous = simultaneous
        self.margin = margin
        self.aggregate = aggregate
        self.race = race
        self.keep = keep
        self.notes = notes
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.memory = memory
        self.verbose = verbose

    @classmethod
    def from_search(cls, search: Any, top: int = 5, **options: Any) -> Self:
        """Set up a comparison of a fitted search's best candidates, to fit on the same rows.

        The search's winner is the baseline. Since it was picked on these rows, the folds are new,
        the intervals are simultaneous, and `winner_score` allows for all that the search tried.

        Parameters
        ----------
        search : estimator
            A fitted ``GridSearchCV``, ``RandomizedSearchCV`` or halving search.
        top : int, default=5
            How many candidates to keep. Each is named after its parameters.
        **options : dict
            Any other arguments of the constructor. The defaults are ``refit=True``,
            ``race="auto"``, the search's metric, and its `cv` if that is grouped, ordered in time
            or your own.

        Returns
        -------
        comparison : PairedBootstrapComparison
            Not yet fitted.
        """
        refit = read_refit(options.get("refit", True))
        return cls(**search_options(search, top, refit) | options)

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        stratify: Any = None,
        sample_weight: Any = None,
        exposure: Any = None,
        counts: Any = None,
        by: Any = None,
        dates: Any = None,
        ids: Any = None,
        params: dict[str, Any] | None = None,
        score_params: dict[str, Any] | None = None,
    ) -> Self:
        """Resample, score and summarise. Rows pair by position.

        Parameters
        ----------
        X : array-like, DataFrame or dict
            The estimators' input. If precomputed: a column per model, or a dict of names to
            arrays or frames. A binary model's column is the probability or score of `pos_label`.
            In a dict, a model may be `Seeds` or `Imputations`.
            With `Partitions`, the other arguments are names of its columns.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), default=None
            What was observed.
        groups : one or two columns, default=None
            Rows of one group are drawn together. Two columns may be nested or crossed.
        stratify : one or more columns, default=None
            Each stratum keeps its number of units. A group's stratum is the set of its labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Travels with its row; it does not change how often the row is drawn.
        exposure : array-like of shape (n_rows,), default=None
            Says that `y` holds totals and the predictions are rates: ``y / exposure`` is scored,
            weighted by `exposure` times `sample_weight`.
        counts : array-like of shape (n_rows,), default=None
            For aggregated data: each row stands for this many identical rows, which are
            independent unless `groups` or `dates` tie them. The other arguments describe one of
            them, and all results speak of those rows. Not with `refit`, `cv`, `ids` or given
            resamples; censored, per-group and replayed metrics take a total of up to 100,000, or
            16 a row.
        by : one or more columns, or Windows, default=None
            Each adds a result per segment, from the same draws.
        dates : array-like of shape (n_rows,), default=None
            Datetimes, dates or ISO text. The default interval then allows for shocks and drift;
            `Windows` and `Blocks` cut them.
        ids : array-like of shape (n_rows,), default=None
            Checked to be unique.
        params : dict, default=None
            Passed to every model's ``fit``, with `refit`; ``"name__key"`` goes to one model.
            Values with an entry per row follow their rows. With metadata routing on, each model
            and scorer gets what it requests.
        score_params : dict, default=None
            Columns by name, such as amounts or costs. Each follows its rows to every metric or
            scorer that has a parameter of that name, or has requested it.

        Returns
        -------
        self : PairedBootstrapComparison
            The fitted comparison. It keeps the predictions, so its pickle holds row-level data.
        """
        self._forget_fit("_conclusion", "_candidates")
        design = {
            "groups": groups,
            "stratify": stratify,
            "sample_weight": sample_weight,
            "exposure": exposure,
            "by": by,
            "dates": dates,
            "ids": ids,
        }
        workers, seed = read_workers(self.n_jobs, self.verbose), read_seed(self.random_state)
        refit, details = read_refit(self.refit), read_keep(self.keep)
        is_of_units = isinstance(self.resampling, str) and self.resampling == "units"
        resampling = None if is_of_units else self.resampling
        if isinstance(X, Partitions):
            refuse_options(
                design | {"counts": counts},
                estimators=self.estimators,
                resampling=resampling,
                method=self.method,
                race=self.race,
                refit=refit or None,
                cv=self.cv,
                keep=details or None,
                memory=self.memory,
                params=params,
            )
        source = None
        if counts is not None:
            refuse_beside_counts(design, resampling, refit, self.cv)
            given = Arguments(X, y, design, params, score_params)
            X, y, design, params, score_params, source = apply_counts(counts, given)
        if self.cv is not None:
            refuse_out_of_fold(X)
        is_out_of_fold = refit is False and self.cv is not None and is_precomputed(self.estimators)
        if is_out_of_fold:
            check_options(resampling)
        if refit is False and not is_out_of_fold:
            refuse_unused(cv=self.cv, memory=self.memory, keep=details or None)
            size = count_resamples(self.n_resamples, resampling)
        else:
            size = count_refits(refit, self.cv, resampling, self.n_resamples)
        settings = read_settings(self.method, self.confidence_level, self.simultaneous, size)
        own_names = list(map(str, self.scoring)) if isinstance(self.scoring, Mapping) else []
        question = Question(
            self.scoring, self.pos_label, self.labels, self.baseline, self.aggregate, self.margin
        )
        if isinstance(X, Partitions):
            scan = open_partitions(X, y, design, score_params, question, seed, workers)
            if not scan.is_small:
                try:
                    self._conclusion = Conclusion(scan.run(size), settings, seed, False, own_names)
                finally:
                    scan.source.release()
                self._candidates, self.seed_ = None, seed
                warn_of(self._conclusion.notices)
                return self
            X, y, design, score_params = scan.in_memory()
        with naming_rows(source):
            problem = pose(
                self.estimators,
                X,
                y,
                design,
                params,
                is_refitted=refit is not False,
                is_out_of_fold=is_out_of_fold,
                allows_for_time=self.resampling is None,
                score_params=score_params,
                source=source,
                n_cells=None if source is None else len(counts),
                **question._asdict(),
            )
        study: Study
        if refit is False:
            refuse_unused(params=set(problem.params) - problem.params_of_scorers or None)
            read_race(self.race, refit, problem.layout, problem.metrics[0])
        if is_out_of_fold:
            refuse_unused(memory=self.memory, keep=details or None)
            study = run_out_of_fold(problem, self.cv, self.n_resamples, settings, seed, workers)
            refit = "cv"
        elif refit is False:
            with naming_rows(source):
                study = run_frozen(problem, resampling, size, settings.method, seed, workers)
        else:
            memory = read_memory(self.memory)
            scheme = choose_scheme(refit, self.cv, resampling, problem, size, seed)
            refit = scheme.refit
            is_raced = read_race(self.race, refit, problem.layout, problem.metrics[0])
            judge = partial(referee, settings) if is_raced else None
            study = run_refit(problem, scheme, settings, memory, seed, workers, details, judge)
            forgets_seed = memory is not None and self.random_state is None
            study.notices += option_notices(scheme, self.n_resamples, forgets_seed, seed)
        candidates = self.estimators if isinstance(self.estimators, Candidates) else None
        study.notices += search_notices(study, settings, candidates)
        conclusion = Conclusion(study, settings, seed, refit, own_names)
        for sample in study.cohort.samples:
            sample.forget()
        if problem.estimators:
            record_features(self, X)
        self._conclusion, self._candidates, self.seed_ = conclusion, candidates, seed
        warn_of(conclusion.notices)
        return self

    @property
    def result_(self) -> ComparisonResult:
        # It has no rows to go back to, so the curves of its report are traced now.
        result = self._illustrated("auto", with_stability=True)
        return replace(result, tables=self._reported().tables)

    @property
    def fold_params_(self) -> pd.DataFrame:
        return self._fold_table("params")

    @property
    def fold_predictions_(self) -> pd.DataFrame:
        return self._fold_table("predictions")

    @property
    def fold_scores_(self) -> pd.DataFrame:
        return self._fold_table("scores")

    def _fold_table(self, detail: Detail) -> pd.DataFrame:
        study = self._study
        tables = study.fold_tables if isinstance(study, RefitStudy) else FoldTables()
        return tables.table(detail, study.layout)

    @property
    def _fitted(self) -> Conclusion:
        # Not check_is_fitted, which reads the models' tags: a model from elsewhere may have none.
        if not hasattr(self, "_conclusion"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._conclusion

    @property
    def _study(self) -> Study:
        return self._fitted.study

    def _table(self, name: str) -> ResultTable:
        return self._fitted.table(name)

    def _notices(self) -> Sequence[Notice]:
        return self._fitted.notices

    def _replicates(self) -> Replicates:
        return self._fitted.replicates

    def _as_result(self) -> ComparisonResult:
        """All comes from the fit but the notes, which may be written once the result is known."""
        return replace(self._fitted.result, notes=self.notes)

    def _contrast(self, reference: str) -> ResultTable:
        return Samples(self._fitted, Workers(self.n_jobs, self.verbose)).contrast(reference)

    def _backtest(self) -> ResultTable:
        return Samples(self._fitted, Workers(self.n_jobs, self.verbose)).backtest()

    def _reported(self, *, is_full: bool = True, references: Any = None) -> ComparisonResult:
        samples = Samples(self._fitted, Workers(self.n_jobs, self.verbose))
        return replace(self._as_result(), tables=samples.tables(references, is_full=is_full))

    def _with_curves(
        self,
        keys: Sequence[CurveKey],
        *,
        is_optional: bool,
        models: Sequence[str] | None = None,
        is_paired: bool = True,
    ) -> ComparisonResult:
        result = self._as_result()
        sides, workers = models or result.models, Workers(self.n_jobs, self.verbose)
        curves = trace(
            self._study, result, keys, sides, workers, is_optional=is_optional, is_paired=is_paired
        )
        return replace(result, curves=curves)

    def _illustrated(self, plots: Any, *, with_stability: bool = False) -> ComparisonResult:
        result = super()._illustrated(plots, with_stability=with_stability)
        if not result.design.is_refitted:
            return result  # the sets of frozen models take a pass over all resamples for each
        return replace(result, confidence_sets=confidence_sets(self._study, result.settings))

    def _html_repr(self) -> str:
        # scikit-learn's notebook hooks call this; a Pipeline's diagram does not.
        return self._as_fragment() if hasattr(self, "seed_") else str(estimator_html_repr(self))

    def confidence_interval(
        self,
        confidence_level: float | None = None,
        *,
        method: str | None = None,
        simultaneous: bool | None = None,
    ) -> pd.DataFrame:
        """Summarise the same draws in another way.

        Parameters
        ----------
        confidence_level : float, default=None
            By default as fitted, like the others.
        method : str, default=None
            Any that the constructor takes.
        simultaneous : bool, default=None
            Whether the intervals hold all together.

        Returns
        -------
        results : DataFrame
            Like `results_`, which stays as it is.
        """
        fitted = self._fitted.settings
        settings = read_settings(
            fitted.method if method is None else method,
            1 - fitted.alpha if confidence_level is None else confidence_level,
            fitted.simultaneous if simultaneous is None else simultaneous,
            len(self._replicates().scores),
        )
        return ResultTable(self._study.results(settings)[1]).frame()

    def confidence_set(self, metric: str | None = None) -> list[str]:
        """Name the models that cannot be told from the best, allowing for all pairs of them.

        Parameters
        ----------
        metric : str, default=None
            A metric or aggregate of this comparison; needed where there are several.

        Returns
        -------
        names : list of str
            In the models' order. It holds the truly best with the confidence level's probability.
        """
        kept = read_contest(self._study, self._fitted.settings, metric).confidence_set()
        return [self._study.layout.models[model] for model in kept]

    def winner_score(self, metric: str | None = None) -> Winner:
        """Score the best model without the bias that comes of choosing it on the same rows.

        In each resample the best model is chosen on some rows, and scored on the others.

        Parameters
        ----------
        metric : str, default=None
            A metric or aggregate of this comparison; needed where there are several.

        Returns
        -------
        winner : Winner
            ``model``, its ``apparent_score``, the corrected ``score``, and the ``optimism``.
        """
        contest = read_contest(self._study, self._fitted.settings, metric)
        return find_winner(self._study, contest, self._candidates)

    def iter_resamples(self) -> Iterator[Any]:
        """Draw the resamples again, so that any replicate can be checked.

        Returns
        -------
        resamples : iterator
            Each resample's row indices, in ascending order; with `refit`, ``(train, test)``.
            A training row that is listed k times was given once, with k as its weight.
            With `counts`, a row is listed once for each of its copies that is drawn.
        """
        return self._study.iter_resamples()

    def units_needed(self, margin: Any = None, *, power: float = 0.8) -> pd.DataFrame:
        """Give a range for the number of units that would settle each comparison against a margin.

        This assumes that new units are like these, and that the interval narrows with the square
        root of their number. Where time or a second grouping widened it, the dates or that
        grouping's levels must grow in the same proportion: more rows on the same ones will not do.

        Parameters
        ----------
        margin : float, str or dict, default=None
            By default the comparison's own.
        power : float, default=0.8
            The chance that the larger study settles it.

        Returns
        -------
        plan : DataFrame
            A row per row of `results_`. ``units_needed_low`` to ``units_needed_high`` holds the
            total needed, at about the confidence level or more. It has no upper end while the
            interval holds plus or minus the margin, where no number is enough. ``units_needed`` is
            the total if the observed difference is the true one, and can be far off; ``claim`` is
            what that points to: "beats_margin", "equivalent" or "inferior". ``more_units`` is what
            it adds, or 0 where the interval shows the claim already. ``units_for_half_width``
            would shrink the interval to plus or minus the margin, whatever the true difference.
        """
        study = self._study
        margins = study.margins if margin is None else read_margins(margin, study.layout.measures)
        if margins is None:
            raise ValueError("units_needed takes a margin: the smallest difference that matters.")
        if not 0.5 <= power < 1:
            raise ValueError(f"power must be at least 0.5 and below 1, got {power!r}.")
        if self._fitted.refit is not False:
            raise ValueError(
                "units_needed is for frozen comparisons: with refit or cv, more data changes the "
                "models as well as the interval."
            )
        study.check_planning()
        columns = study.layout.differences()
        units = np.asarray(study.support["units"])[columns.segment]
        results = {str(name): column.to_numpy() for name, column in self.results_.items()}
        margin = margins.at(columns.measure, results["baseline_score"])
        freedom, alpha = spread_freedom(study.evidence, columns), self._fitted.settings.alpha
        return pd.DataFrame(units_table(results, units, freedom, margin, alpha, power))


def preferred_model(comparison: PairedBootstrapComparison) -> str:
    """The selector's choice, in a fitted comparison on one metric."""
    study = comparison._study
    contest = read_contest(study, comparison._fitted.settings, None)
    return study.layout.models[contest.first_good_enough(study.margins)]
