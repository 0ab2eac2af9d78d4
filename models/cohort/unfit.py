"""The controls that would teach a model an expression, or a typing error, as normal."""

from collections import Counter

import numpy as np
from scipy.stats import median_abs_deviation, theilslopes

from models.anthropometry.norms import SIZE, SIZE_ADVICE_Z
from models.bundle.contents import Bundle
from models.cohort.controls import MIN_PEOPLE_IN_A_GROUP
from models.cohort.manifest import LeftOut, left_out
from models.cohort.registered import Cohort
from models.geometry.mesh import Floats
from models.geometry.pose import face_size
from models.registration.fitting.prior import EXPRESSIONS
from models.registration.quality import STRONG, strong_expression

# A size is judged against this many controls, the nearest in age: enough for a robust median.
PEERS = 15


def unfit_to_train(cohort: Cohort, parent: Bundle) -> list[LeftOut]:
    missed = []
    excess, sd = _size_excess(cohort, parent) if cohort else (np.empty(0), np.empty(0))
    for row, entry in enumerate(cohort.entries):
        strengths = dict(zip(EXPRESSIONS, cohort.expressions[row].tolist(), strict=True))
        if expression := strong_expression(strengths):
            missed.append(left_out(entry, "strong_expression", f"The scan shows {STRONG[expression][1]}."))
        elif abs(excess[row]) > SIZE_ADVICE_Z * sd[row]:
            message = (
                f"The face is {abs(np.expm1(excess[row])):.0%} {'larger' if excess[row] > 0 else 'smaller'} "
                f"than this cohort's at {entry.subject.age_years:.3g} years. Check the age and the units."
            )
            missed.append(left_out(entry, "unexpected_size", message))
    return missed


def _size_excess(cohort: Cohort, parent: Bundle) -> tuple[Floats, Floats]:
    """Return each face's log size over that of its peers, and the SD of that.

    The parent only takes out the growth that it knows. Beyond its ages, a line through the peers does.
    """
    subjects = [entry.subject for entry in cohort.entries]
    means, sds = np.array([parent.norms.expect(SIZE, each) for each in subjects]).T
    excess = np.log([float(face_size(face)) for face in cohort.faces_mm] / means)
    ages = np.array([each.age_years for each in subjects])
    beyond = np.log1p(ages) - np.log1p(ages.clip(parent.manifest.min_age, parent.manifest.max_age))
    groups = np.array([each.group or "" for each in subjects])
    sizes = Counter(groups.tolist())

    left = np.empty(len(subjects))
    for row, group in enumerate(groups):
        pool = np.flatnonzero((groups == group) | (sizes[group] < MIN_PEOPLE_IN_A_GROUP))
        peers = pool[np.abs(np.log1p(ages[pool]) - np.log1p(ages[row])).argsort(kind="stable")[:PEERS]]
        slope = theilslopes(excess[peers], beyond[peers])[0] if np.ptp(beyond[peers]) else 0.0
        left[row] = excess[row] - np.median(excess[peers] + slope * (beyond[row] - beyond[peers]))
    return left, np.maximum(median_abs_deviation(left, scale="normal"), sds / means)
