"""How often frozen comparisons' intervals hold the true value, on simulated data.

Usage: python benchmarks/coverage_frozen.py [data sets per cell] [part of a section's title]
"""

import sys
import zlib

import harness
import numpy as np
import scenarios
import survival_scenarios
from joblib import Parallel, delayed

from sklearn_pairboot import PairedBootstrapComparison

OTHER_METHODS = ("percentile", "bca", "delong")
AT_OTHER_LEVELS = [
    "AUC, 20 and 500",
    "Brier, 30 rows",
    "Poisson deviance, 1,000 policies",
    "AUC, 50 unequal clusters",
]


def fit(data, seed, **options):
    options |= data.get("options", {})
    comparison = PairedBootstrapComparison(
        scoring=data["scoring"], random_state=seed, verbose=False, **options
    )
    return comparison.fit(data["X"], data["y"], **data.get("fit", {}))


def generators(name, n_data_sets):
    return (np.random.default_rng([zlib.crc32(name.encode()), i]) for i in range(n_data_sets))


def simulate(name, scenario, n_data_sets, level):
    """Per data set: the estimate and ends for each of two quantities and the other methods."""
    rows, judged = [], []
    for seed, rng in enumerate(generators(name, n_data_sets)):
        data = scenario(rng)
        try:
            comparison = fit(data, seed, confidence_level=level)
        except ValueError:  # such as a data set without events
            continue
        result, score = comparison.results_.iloc[-1], comparison.scores_.iloc[-1]
        found = [
            [result.difference, result.ci_low, result.ci_high],
            [score.score, score.ci_low, score.ci_high],
        ]
        for method in OTHER_METHODS:
            try:
                other = comparison.confidence_interval(method=method).iloc[-1]
                found.append([other.difference, other.ci_low, other.ci_high])
            except ValueError:  # DeLong is for AUC only
                found.append([np.nan] * 3)
        rows.append(found)
        has_target = result.direction == "target"
        judged.append(
            (comparison.calibration_.status.iloc[-1] if has_target else result.verdict) != "none"
        )
    return np.array(rows), np.array(judged), data["truth"]


def misses(found, truth):
    """The percentages of intervals that lie above and below the truth."""
    return 100 * np.mean(found[:, 1] > truth), 100 * np.mean(found[:, 2] < truth)


def describe(found, judged, truth, level):
    above, below = misses(found[judged], truth)
    ideal = np.ptp(np.nanquantile(found[:, 0], [(1 - level) / 2, (1 + level) / 2]))
    width = np.median(found[judged, 2] - found[judged, 1]) / ideal
    coverage = 100 - above - below
    is_off = level == 0.95 and not 93.5 <= round(coverage, 1) <= 97.5
    return [
        marked(f"{coverage:.1f}", is_off) + f" ({above:.1f}, {below:.1f})",
        marked(f"{width:.2f}", level == 0.95 and round(width, 2) > 1.2),
    ]


def marked(text, is_off):
    return f"**{text}**" if is_off else text


def cell(name, scenario, n_data_sets, level):
    harness.silence_diagnostics()
    found, judged, (first, second) = simulate(name, scenario, n_data_sets, level)
    others = [
        "" if np.isnan(each).all() else f"{100 - sum(misses(each, second - first)):.1f}"
        for each in found[judged, 2:].swapaxes(0, 1)
    ]
    return [
        name,
        f"{100 * (1 - judged.sum() / n_data_sets):.0f}",
        *describe(found[:, 0], judged, second - first, level),
        *others,
        *describe(found[:, 1], judged, second, level),
    ]


def section(title, cells, n_data_sets, level=0.95):
    print(f"\n## {title}")
    harness.print_header(
        "Scenario",
        "No verdict, %",
        "Difference",
        "Width",
        "Percentile",
        "BCa",
        "DeLong",
        "Own score",
        "Width",
    )
    tasks = (delayed(cell)(name, scenario, n_data_sets, level) for name, scenario in cells.items())
    for row in Parallel(n_jobs=-1, return_as="generator")(tasks):
        harness.print_row(*row)


def family(name, scenario, n_data_sets):
    """How often all of a family's intervals hold, pointwise and simultaneous."""
    harness.silence_diagnostics()
    held = []
    for seed, rng in enumerate(generators(name, n_data_sets)):
        data = scenario(rng)
        comparison = fit(data, seed)
        tables = [comparison.results_, comparison.confidence_interval(simultaneous=True)]
        tables = [t[(t.segment != "all") == ("by" in data["fit"])] for t in tables]
        truth = data["difference"]
        held.append(
            [
                ((t.ci_low <= truth) & (truth <= t.ci_high) | (t.verdict == "none")).all()
                for t in tables
            ]
        )
    return [name, *(f"{share:.1f}" for share in 100 * np.mean(held, axis=0))]


def families(title, cells, n_data_sets):
    print(f"\n## {title}")
    harness.print_header("Family", "Pointwise", "Simultaneous")
    for row in Parallel(n_jobs=-1)(delayed(family)(*each, n_data_sets) for each in cells.items()):
        harness.print_row(*row)


if __name__ == "__main__":
    n_data_sets = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    some = {name: scenarios.TUNING[name] for name in AT_OTHER_LEVELS}
    for run, title, cells, *level in [
        (section, "Scenarios used in tuning", scenarios.TUNING),
        (section, "Held-out scenarios", scenarios.HELD_OUT),
        (section, "Censored and multi-state outcomes", survival_scenarios.SCENARIOS),
        (section, "Level 90%", some, 0.9),
        (section, "Level 99%", some, 0.99),
        (families, "Simultaneous intervals", scenarios.FAMILIES),
    ]:
        if all(wanted in title for wanted in sys.argv[2:]):
            run(title, cells, n_data_sets, *level)
