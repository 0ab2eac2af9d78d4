"""Screening statistics, with 95% intervals."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest, norm, rankdata

Floats = NDArray[np.float64]

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def proportion(hits: NDArray[np.bool_]) -> Estimate | None:
    """Return the share that are true, with Wilson's interval. None if there are none to count."""
    if len(hits) == 0:
        return None
    interval = binomtest(int(hits.sum()), len(hits)).proportion_ci(CONFIDENCE, "wilson")
    return Estimate(float(hits.mean()), float(interval.low), float(interval.high))


def auc(cases: Floats, controls: Floats) -> Estimate | None:
    """Return the chance that a case outscores a control, a tie counting half. None without both.

    The interval is DeLong's, taken on the logit scale so that it stays between 0 and 1.
    """
    if len(cases) == 0 or len(controls) == 0:
        return None
    ranks = rankdata(np.concatenate([cases, controls]))
    outscored = (ranks[: len(cases)] - rankdata(cases)) / len(controls)
    outscoring = (ranks[len(cases) :] - rankdata(controls)) / len(cases)
    area, fewer = float(outscored.mean()), min(len(cases), len(controls))
    z = float(norm.ppf((1 + CONFIDENCE) / 2))
    if fewer == 1:
        return Estimate(area, 0.0, 1.0)
    if area in (0.0, 1.0):
        # DeLong's variance is zero here. Take Wilson's bound for that many independent pairs, all alike.
        reach = z**2 / (fewer + z**2)
        return Estimate(area, max(area - reach, 0.0), min(area + reach, 1.0))
    error = math.sqrt(outscored.var(ddof=1) / len(cases) + outscoring.var(ddof=1) / len(controls))
    factor = math.exp(z * error / (area * (1 - area)))
    return Estimate(area, area / (area + (1 - area) * factor), area / (area + (1 - area) / factor))


def sensitivities(cases: Floats, controls: Floats, false_positive_rates: Floats) -> Floats:
    """Return the ROC curve: the most cases that can be flagged within each false positive rate."""
    descending = np.append(np.sort(controls)[::-1], -np.inf)
    allowed = np.floor(np.round(false_positive_rates * len(controls), 9)).astype(int)
    rates: Floats = (cases > descending[allowed, None]).mean(1)
    return rates
