"""Samples from files of real predictions. The file is the population, so the truth is known."""

from functools import cache

import numpy as np
import pandas as pd
from scenarios import DEFINITIONS, data_set, tied_scales, true_curve
from scipy.optimize import brentq


@cache
def read(folder, name):
    return pd.read_csv(folder / name)


class Population:
    """An outcome, two models' predictions, and optionally an exposure and columns of labels."""

    def __init__(self, y, predictions, exposure=None, **labels):
        self.y, self.predictions = np.asarray(y), np.asarray(predictions)
        self.exposure = None if exposure is None else np.asarray(exposure)
        self.codes = {name: pd.factorize(own, sort=True)[0] for name, own in labels.items()}
        self.scores, self.curves, self.members = map(
            cache, (self._scores, self._curves, self._members)
        )

    def _scores(self, metric):
        y, weight = self.y, {}
        if self.exposure is not None:
            y, weight = y / self.exposure, {"sample_weight": self.exposure}
        return [DEFINITIONS[metric](y, column, **weight) for column in self.predictions]

    def _curves(self, kind):
        return [true_curve(kind, self.y, column, self.exposure) for column in self.predictions]

    def _members(self, label):
        codes = self.codes[label]
        return [np.flatnonzero(codes == level) for level in range(codes.max() + 1)]

    def data_set(self, metric, rows, **fit):
        if self.exposure is not None:
            fit["exposure"] = self.exposure[rows]
        predictions = self.predictions[:, rows]
        return data_set(metric, predictions, self.y[rows], self.scores(metric), fit=fit)


def rows_of(rng, population, folder, metric, n):
    whole = population(folder)
    return whole.data_set(metric, rng.integers(whole.y.size, size=n))


def curve_of(rng, population, folder, metric, n, kind):
    data = rows_of(rng, population, folder, metric, n)
    return data | {"curve": kind, "truth": population(folder).curves(kind)}


def policies(folder):
    return read(folder, "insurance_motorcycle.csv.gz")


@cache
def motor_tie(folder):
    """The tariff, against the better model with its prices cut until the two tie."""
    file = policies(folder)

    def cut_to(scale):
        return Population(file.claim_cost, [file.pp_tariff, scale * file.pp_glm], file.exposure)

    return cut_to(brentq(lambda scale: np.subtract(*cut_to(scale).scores("tweedie")), 0.1, 1))


@cache
def motor_costs(folder):
    file = policies(folder)
    return Population(file.claim_cost, [file.pp_tariff, file.pp_glm], file.exposure)


@cache
def severity_tie(folder):
    """One model of a claim's size, overpriced and underpriced by the same gamma deviance."""
    claims = policies(folder).query("claim_cost > 0")
    severity = claims.pp_glm / claims.freq_glm
    severity *= (claims.claim_cost / severity).mean()
    return Population(claims.claim_cost, np.outer(tied_scales(2, 0.7), severity))
