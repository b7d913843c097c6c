"""Awkward data that no method was tuned on: run to confirm, and never to choose.

The models tie unless a name says otherwise, or the predictions are real.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from awkward_scenarios import (
    banded,
    grade,
    items,
    lorenz,
    mispriced,
    noise_and_constant,
    rare_class,
    undated,
    with_dates,
)
from dependent_data import (
    autoregression,
    borrowers,
    by_level,
    calendar,
    crossed,
    daily_series,
    days,
    events,
    mixed,
    shared,
    shared_curve,
    through_time,
    two_factors,
)
from real_data import Population, curve_of, motor_costs, policies, read, rows_of
from scenarios import cohort, data_set, regression, with_segments
from scipy.special import ndtr

from sklearn_pairboot import Blocks, Windows


def rarer_events(rng, effects):
    return events(rng, effects, prevalence=0.1, strength=(1.0, 1.5))


def forecasts(rng, effects):
    """Unequal models, whose errors swell and shrink."""
    level = rng.normal(size=effects.shape[1])
    errors = rng.normal(size=(2, level.size)) * np.exp(0.35 * effects[:2]) * [[0.6], [0.5]]
    return level + 0.3 * effects[2], level + errors


def uneven_periods(rng, n_periods, mean_size, shock=0.0, drift=0.0, root=0.0, every="D", kept=0.7):
    """Periods of very unequal size, some of them missing, with the rows in no order."""
    sizes = rng.poisson(mean_size * rng.lognormal(-0.32, 0.8, n_periods))
    period = rng.permutation(np.arange(n_periods).repeat(sizes * (rng.random(n_periods) < kept)))
    effects = mixed(rng, *through_time(rng, period, shock, drift, root))
    return effects, {"dates": calendar(n_periods, every)[period]}


def staggered(rng, n_groups, n_months, stay, own, shock=0.0, drift=0.0, root=0.0):
    """Groups that enter in any month, and stay `stay` months on average."""
    entry = rng.integers(n_months, size=n_groups)
    length = np.minimum(rng.geometric(1 / stay, n_groups), n_months - entry)
    group = np.arange(n_groups).repeat(length)
    month = np.arange(group.size) + (entry - length.cumsum() + length)[group]
    common = through_time(rng, month, shock, drift, root)
    effects = mixed(rng, (own, by_level(rng, group)), *common)
    return effects, {"groups": group, "dates": calendar(n_months, "MS")[month]}


def timestamps(rng, **layout):
    effects, fit = days(rng, **layout)
    seconds = rng.integers(86_400, size=effects.shape[1]).astype("timedelta64[s]")
    return effects, {"dates": fit["dates"] + seconds}


def weighted(rng, scenario):
    data = scenario(rng)
    weight = rng.lognormal(0, 0.7, len(data["X"]["b"]))
    return data | {"fit": data["fit"] | {"sample_weight": weight}}


def in_windows(rng, scenario, every):
    data = scenario(rng)
    return data | {"fit": data["fit"] | {"by": Windows(every)}, "difference": 0}


def moving_average(rng, n, span):
    total = rng.normal(size=(3, n + span)).cumsum(axis=1)
    return (total[:, span:] - total[:, :-span]) / np.sqrt(span)


def two_speeds(rng, n):
    return (autoregression(rng, n, 0.5) + autoregression(rng, n, 0.96)) / np.sqrt(2)


def wild_days(rng, n):
    return autoregression(rng, n, 0.7) * np.sqrt(3 / rng.chisquare(5, n))


uneven = partial(shared, design=uneven_periods)
entering = partial(shared, design=staggered)

TIME = {
    "log loss, 120 uneven days, shocks 20%": partial(
        uneven, metric="log_loss", n_periods=120, mean_size=15, shock=0.2
    ),
    "absolute error, 104 uneven weeks, drift 20% at 0.85, unequal models": partial(
        uneven,
        metric="mean_absolute_error",
        outcome=forecasts,
        n_periods=104,
        mean_size=15,
        drift=0.2,
        root=0.85,
        every="W",
    ),
    "AUC, 12 uneven months, shocks 10%, unequal models": partial(
        uneven,
        metric="roc_auc",
        outcome=rarer_events,
        n_periods=12,
        mean_size=150,
        shock=0.1,
        every="MS",
        kept=1,
    ),
    "F1, timestamps in 90 days, shocks 10%, drift 10% at 0.9": partial(
        shared,
        metric="f1",
        design=timestamps,
        n_days=90,
        per_day=15,
        shock=0.1,
        drift=0.1,
        root=0.9,
    ),
    "weighted loss, 250 days of 6, drift 8% at 0.93": partial(
        weighted,
        scenario=partial(
            shared, metric="mean_loss", design=days, n_days=250, per_day=6, drift=0.08, root=0.93
        ),
    ),
    "log loss, 300 staggered groups in 30 months, shocks 15%": partial(
        entering, metric="log_loss", n_groups=300, n_months=30, stay=6, own=0.3, shock=0.15
    ),
    "R2, 150 staggered groups in 48 months, drift 20% at 0.8, unequal models": partial(
        entering,
        metric="r2",
        outcome=forecasts,
        n_groups=150,
        n_months=48,
        stay=12,
        own=0.4,
        drift=0.2,
        root=0.8,
    ),
    "blocks, 250 days, overlapping sums of 20 days 50%": partial(
        daily_series, n=250, share=0.5, process=moving_average, span=20
    ),
    "blocks, 500 days, drift 40% at two speeds": partial(
        daily_series, n=500, share=0.4, process=two_speeds
    ),
    "blocks, 80 days, heavy-tailed, drift 80% at 0.7": partial(
        daily_series, n=80, share=0.8, process=wild_days
    ),
    "blocks, Brier, 300 uneven days, drift 10% at 0.95": partial(
        uneven,
        metric="brier_score",
        n_periods=300,
        mean_size=6,
        drift=0.1,
        root=0.95,
        options={"resampling": Blocks()},
    ),
}


def sparse(rng, n, n_first, n_second, shares):
    """Rows fall on random pairs of levels, some of them much more common than others."""
    odds = (1 / (np.arange(size) + size / 10) for size in (n_first, n_second))
    first, second = (rng.choice(own.size, n, p=own / own.sum()) for own in odds)
    return two_factors(rng, first, second, shares)


def nested(rng, n_outer, n_inner, size, shares):
    inner = np.arange(n_outer * n_inner).repeat(size)
    return two_factors(rng, inner, inner // n_inner, shares)


CROSSED = {
    "log loss, 1,200 rows on 150 by 40 unequal levels": partial(
        shared,
        metric="log_loss",
        design=sparse,
        n=1200,
        n_first=150,
        n_second=40,
        shares=(0.3, 0.15),
    ),
    "absolute error, 60 by 8, unequal models": partial(
        shared,
        metric="mean_absolute_error",
        design=crossed,
        outcome=forecasts,
        n_first=60,
        n_second=8,
        shares=(0.4, 0.1),
    ),
    "accuracy, 50 by 20, only the first matters": partial(
        shared, metric="accuracy", design=crossed, n_first=50, n_second=20, shares=(0.3, 0.0)
    ),
    "Brier, 5 groups nested in each of 25": partial(
        shared,
        metric="brier_score",
        design=nested,
        n_outer=25,
        n_inner=5,
        size=8,
        shares=(0.2, 0.2),
    ),
}


def pareto_costs(rng, n, frequency, tail):
    """As `draw_costs`, with Pareto claims of mean 1."""
    rate = rng.gamma(3, 1 / 3, n)
    if frequency is None:
        return rate * (tail - 1) * rng.pareto(tail, n), rate, np.ones(n)
    exposure = rng.beta(2, 1, n)
    owner = np.arange(n).repeat(rng.poisson(frequency * rate * exposure))
    costs = np.bincount(owner, (tail - 1) * rng.pareto(tail, owner.size), n)
    return costs, frequency * rate, exposure


def in_fleets(rng, scenario, size):
    data = scenario(rng)
    return data | {"fit": data["fit"] | {"groups": np.arange(len(data["y"])) // size}}


tweedie = partial(mispriced, metric="tweedie", power=1.5)
pareto_claims = partial(tweedie, draw=pareto_costs, shape=(0.06, 2.3), low=0.8)

AMOUNTS = {
    "Tweedie, 1,500 policies, Pareto claims": partial(pareto_claims, n=1500),
    "Tweedie, 3,000 policies in fleets of 10, sigma 1.8": partial(
        in_fleets, scenario=partial(tweedie, n=3000, shape=(0.01, 1.8), low=0.5), size=10
    ),
    "Poisson deviance of costs, 800 policies, sigma 1.3": partial(
        mispriced, metric="mean_poisson_deviance", power=1, n=800, shape=(0.2, 1.3)
    ),
    "gamma deviance, 300 Pareto claims": partial(
        mispriced,
        metric="mean_gamma_deviance",
        power=2,
        n=300,
        shape=(None, 2.1),
        draw=pareto_costs,
    ),
    "Tweedie, 60 lognormal claims, sigma 1.2": partial(tweedie, n=60, shape=(None, 1.2), low=0.85),
}


def coarser_and_weaker(rng, n):
    """Five bands of one score against another, weaker score."""
    y = (rng.random(n) < 0.15).astype(int)
    strong, weak = np.outer([1.4, 1.1], y) + rng.normal(size=(2, n))
    bands = np.digitize(strong, [-0.5, 0.1, 0.7, 1.5]) / 4
    return data_set("ks", (weak, bands), y, 2 * ndtr([0.55, 0.7]) - 1)


MAXIMA = {
    "KS, 4 bands against their score, 300 rows, 30%": partial(
        banded, n=300, prevalence=0.3, strength=1.5, edges=(-0.8, 0, 0.8)
    ),
    "KS, 12 bands against their score, 3,000 rows, 3%": partial(
        banded, n=3000, prevalence=0.03, strength=0.8, edges=np.arange(-5, 6) / 3
    ),
    "KS, a weaker score against 5 bands, 600 rows, unequal models": partial(
        coarser_and_weaker, n=600
    ),
    "KS, a constant against noise, 200 rows, 50%": partial(
        noise_and_constant, n=200, prevalence=0.5
    ),
    "KS, 50 days of 20, shocks 20%": partial(
        shared, metric="ks", design=days, n_days=50, per_day=20, shock=0.2
    ),
}

FEW_EVENTS = {
    "balanced accuracy, 400 rows, 2% in the fourth class": partial(
        rare_class,
        n=400,
        shares=(0.5, 0.3, 0.18, 0.02),
        recalls=((0.9, 0.8, 0.8, 0.5), (0.8, 0.7, 0.7, 0.8)),
    ),
    "Brier, 1,500 rows, 0.6%, unequal models": partial(
        cohort, metric="brier_score", n=1500, prevalence=0.006, strength=(1.3, 1.7)
    ),
    "observed/expected, 0.5 defaults expected and true": partial(
        grade, n=250, expected=0.5, ratio=1
    ),
    "observed/expected, 1 default expected, 6 true": partial(grade, n=1200, expected=1, ratio=6),
    "observed/expected, 12 defaults expected, 1.2 true": partial(
        grade, n=150, expected=12, ratio=0.1
    ),
    "accuracy, 40 items, 1% against 98%": partial(items, n=40, rates=(0.01, 0.98)),
    "accuracy, 120 items, 99.9% against 97%": partial(items, n=120, rates=(0.999, 0.97)),
}

FAMILIES = {
    "Tweedie, 5 segments of 800 policies, Pareto claims": partial(
        with_segments, scenario=partial(pareto_claims, n=4000), n_segments=5
    ),
    "Brier, 4 quarters of uneven days, shocks 20%": partial(
        in_windows,
        scenario=partial(uneven, metric="brier_score", n_periods=365, mean_size=7, shock=0.2),
        every="Q",
    ),
    "KS, bands against their score, 4 segments of 400 rows": partial(
        with_segments,
        scenario=partial(banded, n=1600, prevalence=0.25, strength=1.2, edges=(-0.7, 0, 0.7)),
        n_segments=4,
    ),
    "loss, 5 segments, 40 by 25": partial(
        with_segments,
        scenario=partial(
            shared, metric="mean_loss", design=crossed, n_first=40, n_second=25, shares=(0.15, 0.1)
        ),
        n_segments=5,
    ),
}

_log_loss = partial(cohort, metric="log_loss", n=1500, prevalence=0.3)
_r2 = partial(regression, metric="r2", n=240)
_visits = partial(shared, metric="roc_auc", design=borrowers, n_borrowers=40, n_months=30, own=0.15)

INDEPENDENT = {
    "log loss, 1,500 rows": _log_loss,
    "log loss, 1,500 rows; 20 weeks": partial(
        with_dates, scenario=_log_loss, n_periods=20, every="W"
    ),
    "R2, 240 rows": _r2,
    "R2, 240 rows; 120 days": partial(with_dates, scenario=_r2, n_periods=120),
    "R2, 240 rows; 120 days, blocks": partial(
        with_dates, scenario=_r2, n_periods=120, resampling=Blocks()
    ),
    "AUC, 40 groups of 30": partial(undated, scenario=_visits),
    "AUC, 40 groups of 30; 30 months": _visits,
}


@cache
def loans(folder, grades="ABCDEFG"):
    file = read(folder, "credit_lending_club.csv")
    file = file[file.grade.isin(list(grades))]
    return Population(file.bad, [file.pd_grade, file.pd_gbm], state=file.state)


@cache
def motor_claims(folder):
    file = policies(folder)
    return Population(file.n_claims, [file.freq_tariff, file.freq_gbm], file.exposure)


@cache
def payrolls(folder):
    file = read(folder, "insurance_workers_comp.csv")
    rates = [file.rate_flat, file.rate_credibility]
    return Population(file.loss, rates, file.payroll, risk_class=file.risk_class)


@cache
def jobs(folder):
    file, classes = read(folder, "multiclass_hpc.csv"), ["VF", "F", "M", "L"]
    chosen = [file[[f"{m}_{c}" for c in classes]].to_numpy().argmax(1) for m in ("logit", "forest")]
    return Population(file.duration_class.map(classes.index), chosen)


@cache
def pupils(folder):
    file = read(folder, "regression_exam.csv")
    return Population(file.score, [file.pred_linear, file.pred_gbm], school=file.school)


@cache
def flights(folder):
    file = read(folder, "dated_flights.csv.gz")
    return Population(file.late, [file.p_logit, file.p_gbm], day=file.date, carrier=file.carrier)


def gather(whole, label, levels):
    """The rows of these levels, and each row's place in `levels`: a level drawn twice is two."""
    members = [whole.members(label)[level] for level in levels]
    return np.concatenate(members), np.arange(len(members)).repeat([own.size for own in members])


def groups_of(rng, population, folder, metric, label, n):
    whole = population(folder)
    rows, group = gather(whole, label, rng.integers(len(whole.members(label)), size=n))
    return whole.data_set(metric, rows, groups=group)


def days_of(rng, folder, metric, n, share, is_consecutive, **options):
    """A `share` of the flights on random days, or on a run of days that wraps around."""
    whole = flights(folder)
    n_days = len(whole.members("day"))
    starts = rng.integers(n_days, size=n)
    levels = (starts[0] + np.arange(n)) % n_days if is_consecutive else starts
    rows, day = gather(whole, "day", levels)
    is_kept = rng.random(rows.size) < share
    data = whole.data_set(metric, rows[is_kept], dates=calendar(n)[day[is_kept]])
    return data | {"options": options}


def days_by_carriers(rng, folder, metric, n_days, n_carriers):
    whole = flights(folder)
    rows, day = gather(whole, "day", rng.integers(len(whole.members("day")), size=n_days))
    carriers = rng.integers(len(whole.members("carrier")), size=n_carriers)
    place, carrier = np.nonzero(whole.codes["carrier"][rows, None] == carriers)
    groups = pd.DataFrame({"day": day[place], "carrier": carrier})
    return whole.data_set(metric, rows[place], groups=groups)


def flights_on_these_days(rng, folder, metric, n):
    """The question is about the file's own days, so the rows are independent."""
    whole = flights(folder)
    rows = rng.integers(whole.y.size, size=n)
    day = whole.codes["day"]
    data = whole.data_set(metric, rows, dates=calendar(day.max() + 1)[day[rows]])
    return data | {"options": {"resampling": "units"}}


REAL = {
    "loans, AUC, 1,500": partial(rows_of, population=loans, metric="roc_auc", n=1500),
    "loans, KS of grades against boosting, 1,500": partial(
        rows_of, population=loans, metric="ks", n=1500
    ),
    "loans, Brier, 30 whole states": partial(
        groups_of, population=loans, metric="brier_score", label="state", n=30
    ),
    "loans, observed/expected, 500 of grade A": partial(
        rows_of, population=partial(loans, grades="A"), metric="observed_expected", n=500
    ),
    "motor, Poisson deviance, 3,000 policies": partial(
        rows_of, population=motor_claims, metric="mean_poisson_deviance", n=3000
    ),
    "motor, Tweedie, 5,000 policies": partial(
        rows_of, population=motor_costs, metric="tweedie", n=5000
    ),
    "workers' compensation, Tweedie, 60 whole classes": partial(
        groups_of, population=payrolls, metric="tweedie", label="risk_class", n=60
    ),
    "computing jobs, balanced accuracy, 200": partial(
        rows_of, population=jobs, metric="balanced_accuracy", n=200
    ),
    "exams, squared error, 20 whole schools": partial(
        groups_of, population=pupils, metric="mean_squared_error", label="school", n=20
    ),
    "flights, Brier, 25 whole days at random": partial(
        days_of, metric="brier_score", n=25, share=1.0, is_consecutive=False
    ),
    "flights, AUC, a quarter of those on 90 days in a row": partial(
        days_of, metric="roc_auc", n=90, share=0.25, is_consecutive=True
    ),
    "flights, log loss, a fifth of those on 120 days in a row, blocks": partial(
        days_of, metric="log_loss", n=120, share=0.2, is_consecutive=True, resampling=Blocks()
    ),
    "flights, Brier, 25 days by 16 carriers": partial(
        days_by_carriers, metric="brier_score", n_days=25, n_carriers=16
    ),
    'flights, AUC, 1,500 with dates, `resampling="units"`': partial(
        flights_on_these_days, metric="roc_auc", n=1500
    ),
}

BANDS = {
    "ROC, 45 by 20, unequal models": partial(
        shared_curve,
        kind="roc",
        design=crossed,
        outcome=rarer_events,
        n_first=45,
        n_second=20,
        shares=(0.25, 0.15),
    ),
    "calibration, 150 uneven days, drift 15% at 0.85": partial(
        shared_curve,
        kind="calibration",
        design=uneven_periods,
        n_periods=150,
        mean_size=12,
        drift=0.15,
        root=0.85,
    ),
    "Lorenz, 1,500 policies, lognormal claims, unequal models": partial(
        lorenz, n=1500, shape=(0.04, 1.6)
    ),
    "ROC, 1,000 real loans": partial(
        curve_of, population=loans, metric="roc_auc", n=1000, kind="roc"
    ),
}
