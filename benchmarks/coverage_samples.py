"""How often contrasts and backtests are wrong, on data whose truth is known. Prints Markdown.

A scenario is as in `scenarios`. Its "truth" is each model's change from the first segment to any
other, or for a backtest the true ratio of observed to expected.
"""

import harness  # isort: skip

import argparse
import sys
import time
import zlib
from functools import cache, partial
from pathlib import Path

import dependent_data as dependent
import numpy as np
import real_data
import scenarios
from coverage_frozen import holds_any, needs_files, with_files
from joblib import Parallel, delayed
from scipy.special import expit, ndtri

from sklearn_pairboot import Blocks, PairedBootstrapComparison, Windows

ALPHA = 0.05
CONTRASTS = ("Scenario", "No verdict", "Score missed", "Width", "Lead missed", "Width")
CONTRASTS += ("Any `p_adjusted` < 0.05", "Any `is_worse`")
DECLINES = ("Scenario", "Said to have got worse", "Worse, with the outcome", "Named as unresolved")
BACKTESTS = ("Scenario", "No verdict", "Ratio missed", "Width", "`p_jeffreys` < 0.05")


def split(data, segment):
    """A scenario in which nothing differs between the segments."""
    return data | {"truth": [0, 0], "fit": data.get("fit", {}) | {"by": {"sample": segment}}}


def two_samples(rng, metric, sizes, prevalence):
    y, p = scenarios.draw_cohort(rng, sum(sizes), prevalence, (1.0, 1.4))
    return split(scenarios.data_set(metric, p, y, None), np.repeat([0, 1], sizes))


def in_groups(rng, metric, n_groups, n_apart=0):
    """The last `n_apart` groups are the second segment; with none, every group is in both."""
    group = np.arange(n_groups).repeat(40)
    y, p = scenarios.draw_clusters(rng, None, group)
    segment = group >= n_groups - n_apart if n_apart else np.arange(group.size) % 2
    return split(scenarios.data_set(metric, p, y, None, fit={"groups": group}), segment)


def shared(rng, metric, design, **layout):
    effects, fit = design(rng, **layout)
    y, p = (dependent.losses if metric == "mean_loss" else dependent.events)(rng, effects)
    return scenarios.data_set("", p, y, [0, 0], fit=fit) | {"scoring": metric}


def crossed(rng, **layout):
    data = shared(rng, "mean_loss", dependent.crossed, **layout)
    return split(data, data["fit"]["groups"]["first"] % 2)


def regions(rng, in_common=1.0, **layout):
    """Two segments on the same days, which also drift on their own."""
    first, second = (shared(rng, "mean_loss", dependent.days, **layout) for _ in range(2))
    common = in_common * dependent.days(rng, **layout)[0][2]
    X = {k: np.append(first["X"][k] + common, second["X"][k] + common) for k in "ab"}
    fit = {"dates": np.tile(first["fit"]["dates"], 2)}
    return split(first | {"X": X, "fit": fit}, np.repeat([0, 1], common.size))


def amounts(rng, sizes):
    """Claim costs that are mostly zero and else lognormal."""
    claims, rates, exposure = scenarios.draw_policies(rng, sum(sizes))
    cost = claims * rng.lognormal(-0.72, 1.2, claims.size)
    data = scenarios.data_set("tweedie", rates, cost, None, fit={"exposure": exposure})
    return split(data, np.repeat([0, 1], sizes))


def windows(rng, metric, design=dependent.days, every="M", resampling=None, **layout):
    data = shared(rng, metric, design, **layout)
    data["fit"]["by"] = Windows(every)
    return data | {"options": {"resampling": resampling}}


def fall(rng, ginis, per_day, first=None, **shared_by_days):
    """Both models' Gini falls from one to the other in the last three of twelve months."""
    effects, fit = dependent.days(rng, 365, per_day, **shared_by_days)
    y = effects[2] < ndtri(0.25)
    strength = np.sqrt(2) * ndtri((1 + np.array(ginis)) / 2)
    is_late = fit["dates"] >= np.datetime64("2021-10-01")
    noise = (rng.normal(size=y.size) + (2 * y - 1) * effects[:2]) / np.sqrt(2)
    strength = strength[is_late.astype(int)]
    if first is not None:  # January's Gini
        strength[: 31 * per_day] = np.sqrt(2) * ndtri((1 + first) / 2)
    scores, truth = strength * y + noise, np.diff(ginis).repeat(2)
    return scenarios.data_set("gini", scores, y, truth, fit=fit | {"by": Windows("M")})


def true_risks(rng, n, shift):
    """A model that is right throughout, while the log-odds of an event move in the last quarter."""
    dates = dependent.calendar(365).repeat(n // 365)
    risks = expit(
        rng.normal(size=dates.size) - 2.6 + shift * (dates >= np.datetime64("2021-10-01"))
    )
    return calibrated(risks, rng.random(risks.size) < risks, dates=dates, by=Windows("Q"))


@cache
def loans(folder):
    file = real_data.read(folder, "credit_lending_club.csv")
    return real_data.Population(file.bad, [file.pd_grade, file.pd_logit])


@cache
def flights(folder):
    file = real_data.read(folder, "dated_flights.csv.gz")
    return real_data.Population(file.late, [file.p_logit, file.p_gbm], date=file.date)


def real_samples(rng, population, folder, metric, sizes):
    data = real_data.rows_of(rng, population, folder, metric, sum(sizes))
    return split(data, np.repeat([0, 1], sizes))


def real_days(rng, folder, metric, per_day):
    """A year of real days, drawn at random: each has its own weather, and nothing drifts."""
    whole = flights(folder)
    days = whole.members("date")
    rows = np.hstack([rng.choice(days[d], per_day) for d in rng.integers(len(days), size=365)])
    dates = dependent.calendar(365).repeat(per_day)
    return whole.data_set(metric, rows, dates=dates, by=Windows("M")) | {"truth": [0, 0]}


def calibrated(risks, y, scoring="brier_score", ratio=1.0, **fit):
    return {"X": {"a": risks}, "y": y, "scoring": scoring, "truth": ratio, "fit": fit}


def grade(rng, n, risk, ratio=1.0):
    return calibrated(np.full(n, risk), rng.random(n) < ratio * risk, ratio=ratio) | {
        "options": {"labels": [False, True]}
    }


def weighted(rng, n):
    risks = rng.beta(1, 19, n)
    return calibrated(risks, rng.random(n) < risks, sample_weight=rng.lognormal(size=n))


def exposures(rng, n, risk):
    return grade(rng, n, risk) | {"fit": {"sample_weight": rng.lognormal(0, 1.5, n)}}


def households(rng, n_groups, is_stratified=False):
    group = np.arange(n_groups).repeat(5)
    y = rng.random(group.size) < rng.beta(0.3, 2.7, n_groups)[group]
    strata = {"stratify": y} if is_stratified else {}
    return calibrated(np.full(y.size, 0.1), y, groups=group, **strata)


def dated(rng, **layout):
    data = shared(rng, "brier_score", dependent.days, **layout)
    return calibrated(data["X"]["a"], data["y"], **data["fit"])


def claims(rng, n):
    counts, (_, rates), exposure = scenarios.draw_policies(rng, n)
    return calibrated(rates, counts, "mean_poisson_deviance", exposure=exposure)


def real_ratio(rng, population, folder, n):
    whole = population(folder)
    rows, exposure = rng.integers(whole.y.size, size=n), whole.exposure
    fit = {} if exposure is None else {"exposure": exposure[rows]}
    ratio = whole.y.sum() / (whole.predictions[1] * (1 if exposure is None else exposure)).sum()
    scoring = "brier_score" if exposure is None else scenarios.ENTRIES["tweedie"]
    if exposure is None:  # so that the Jeffreys test has a true hypothesis
        return calibrated(ratio * whole.predictions[1, rows], whole.y[rows], scoring)
    return calibrated(whole.predictions[1, rows], whole.y[rows], scoring, ratio, **fit)


_year = partial(windows, n_days=365, per_day=8)
FIRST = {
    "AUC, 2,000 and 500 rows": partial(
        two_samples, metric="roc_auc", sizes=(2000, 500), prevalence=0.1
    ),
    "Brier, 40 and 10 events": partial(
        two_samples, metric="brier_score", sizes=(2000, 500), prevalence=0.02
    ),
    "KS, 2,000 and 120 rows": partial(two_samples, metric="ks", sizes=(2000, 120), prevalence=0.3),
    "AUC, 8 groups in both": partial(in_groups, metric="roc_auc", n_groups=8),
    "Brier, 30 and 6 groups": partial(in_groups, metric="brier_score", n_groups=36, n_apart=6),
    "Loss, 30 by 20 crossed groups": partial(crossed, n_first=30, n_second=20, shares=(0.1, 0.2)),
    "Tweedie, 2,000 and 500 policies": partial(amounts, sizes=(2000, 500)),
    "Loss, two regions that drift": partial(regions, n_days=120, per_day=5, drift=0.1, root=0.9),
    "12 months, loss, independent rows": partial(_year, metric="mean_loss"),
    "12 months, loss, shocks by day": partial(_year, metric="mean_loss", shock=0.2),
    "12 months, loss, shocks that last (root 0.5)": partial(
        _year, metric="mean_loss", drift=0.2, root=0.5
    ),
    "12 months, Gini falls from 0.33 to 0.18, shocks by day": partial(
        fall, ginis=(0.33, 0.18), per_day=60, shock=0.01
    ),
}
HELD_OUT = {
    "Accuracy, 300 and 40 rows, 3% events": partial(
        two_samples, metric="accuracy", sizes=(300, 40), prevalence=0.03
    ),
    "12 months, AUC and observed/expected, shocks by day": partial(
        _year, metric=["roc_auc", "observed_expected"], shock=0.1
    ),
    "12 months and 2 days, loss, shocks by day": partial(
        _year, metric="mean_loss", n_days=367, shock=0.2
    ),
    "12 quarters, loss, 60 borrowers, shocks by month": partial(
        windows,
        metric="mean_loss",
        design=dependent.borrowers,
        every="Q",
        n_borrowers=60,
        n_months=36,
        shock=0.05,
    ),
    "12 months, loss, shocks that last, `Blocks(7)`": partial(
        _year, metric="mean_loss", drift=0.2, root=0.5, resampling=Blocks(7)
    ),
    "Loss, two regions with no drift in common": partial(
        regions, in_common=0, n_days=200, per_day=5, shock=0.05, drift=0.05, root=0.8
    ),
    "Real loans, KS, 3,000 and 600": partial(
        real_samples, population=loans, metric="ks", sizes=(3000, 600)
    ),
    "Real motor costs, Tweedie, 6,000 and 2,000": partial(
        real_samples, population=real_data.motor_costs, metric="tweedie", sizes=(6000, 2000)
    ),
    "Real flights, Brier, 12 months of random days": partial(
        real_days, metric="brier_score", per_day=15
    ),
}
OVER_TIME = {
    name: FIRST[name]
    for name in (
        "12 months, loss, independent rows",
        "12 months, loss, shocks that last (root 0.5)",
    )
} | {
    "12 months, Gini of 0.33 falls to 0.18, as it was in January": partial(
        fall, ginis=(0.33, 0.18), first=0.18, per_day=60, shock=0.01
    ),
    "4 quarters, Brier, true risks, twice the odds in the last": partial(
        true_risks, n=7300, shift=np.log(2)
    ),
}
RATIOS = {
    "A grade of 1,000 rows at 0.2%": partial(grade, n=1000, risk=0.002),
    "A grade of 1,000 rows at 5%": partial(grade, n=1000, risk=0.05),
    "The same, with 1.5 times the risk": partial(grade, n=1000, risk=0.05, ratio=1.5),
    "1,000 rows with lognormal weights": partial(weighted, n=1000),
    "1,000 rows at 1%, lognormal weights of spread 1.5": partial(exposures, n=1000, risk=0.01),
    "200 households": partial(households, n_groups=200),
    "The same, `stratify=y`": partial(households, n_groups=200, is_stratified=True),
    "60 days with shocks": partial(dated, n_days=60, per_day=20, shock=0.1),
    "Overdispersed claim counts, 1,000 policies": partial(claims, n=1000),
    "Real loans, 1,000": partial(real_ratio, population=loans, n=1000),
    "Real motor costs, 5,000": partial(real_ratio, population=real_data.motor_costs, n=5000),
}


def read_contrast(comparison, truth):
    """The last segment's last model and lead; then whether there is any alarm, and any decline."""
    # The table behind `contrast` and the report, without the cost of the rest of a result.
    table = comparison._contrast(comparison._study.layout.segments[1]).frame()
    rows = table[["difference", "ci_low", "ci_high", "p_value"]].to_numpy()[-2:]
    alarms = table.p_adjusted.min(), table.is_worse.any()
    return [*rows[0], truth[1], *rows[1], truth[1] - truth[0], *alarms]


def read_declines(comparison, truth):
    rows = comparison._reported(is_full=False).tables.declines
    kinds = {(row["is_worse"], row["may_be_outcome"]) for row in rows}
    is_firm = (True, False) in kinds
    return [is_firm, (True, True) in kinds, (False, False) in kinds and not is_firm]


def read_backtest(comparison, truth):
    row = comparison.backtest().iloc[-1]
    judged = np.nan if row.status == "none" else 1
    return [row.ratio, row.ci_low, row.ci_high, judged, truth, row.get("p_jeffreys", np.nan)]


def missed_and_width(estimate, low, high, judged, truth):
    """Of the data sets with a verdict. The ideal width is that of the estimates' own quantiles."""
    kept = ~np.isnan(judged)
    ideal = np.ptp(np.quantile(estimate[kept], [ALPHA / 2, 1 - ALPHA / 2]))
    missed = np.mean(((low > truth) | (high < truth))[kept])
    return f"{missed:.1%}", f"{np.median((high - low)[kept]) / ideal:.2f}"


def cell(name, scenario, read, n_data_sets, n_resamples):
    harness.silence_diagnostics()
    found, start = [], time.process_time()
    for seed in range(n_data_sets):
        data = scenario(np.random.default_rng([zlib.crc32(name.encode()), seed]))
        options = {"n_resamples": n_resamples, "random_state": seed, **data.get("options", {})}
        comparison = PairedBootstrapComparison(scoring=data["scoring"], verbose=False, **options)
        found.append(read(comparison.fit(data["X"], data["y"], **data["fit"]), data["truth"]))
    print(f"{name}: {time.process_time() - start:.1f} s", file=sys.stderr)
    found = np.array(found, dtype=float).T
    if read is read_declines:
        return [name, *(f"{rate:.1%}" for rate in found.mean(axis=1))]
    row = [name, f"{np.isnan(found[3]).mean():.1%}", *missed_and_width(*found[:5])]
    if read is read_backtest:
        return [*row, "none" if np.isnan(found[5]).all() else f"{np.mean(found[5] < ALPHA):.1%}"]
    alarms = np.mean(found[10] < ALPHA), found[11].mean()
    return [*row, *missed_and_width(*found[5:10]), *(f"{rate:.1%}" for rate in alarms)]


SECTIONS = [
    ("Contrasts, first set", FIRST, read_contrast, CONTRASTS),
    ("Contrasts, held out", HELD_OUT, read_contrast, CONTRASTS),
    ("Declines", OVER_TIME, read_declines, DECLINES),
    ("Backtests", RATIOS, read_backtest, BACKTESTS),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("n_data_sets", nargs="?", type=int, default=1000, help="per cell")
    add("--section", nargs="+", default=[""], help="run titles that hold any of these")
    add("--cell", nargs="+", default=[""], help="run cells whose names hold any of these")
    add("--predictions", type=Path, help="the folder of real predictions, or those are left out")
    add("--resamples", type=int, default=256, help="per fit")
    add("--n-jobs", type=int, default=-1)
    given = parser.parse_args()
    for title, cells, read, columns in SECTIONS:
        tasks = [
            delayed(cell)(
                name, with_files(own, given.predictions), read, given.n_data_sets, given.resamples
            )
            for name, own in cells.items()
            if holds_any(name, given.cell) and (given.predictions or not needs_files(own))
        ]
        if tasks and holds_any(title, given.section):
            sizes = f"{given.n_data_sets:,} data sets a cell, {given.resamples:,} resamples each."
            print(f"\n## {title}\n\n{sizes}")
            harness.print_header(*columns)
            for row in Parallel(given.n_jobs, return_as="generator", batch_size=1)(tasks):
                harness.print_row(*row)


if __name__ == "__main__":
    main()
