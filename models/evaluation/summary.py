"""The figures of an evaluation: areas over splits, ROC curves, and rates by subgroup."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from models.evaluation.metrics import Estimate, Floats, auc, proportion, sensitivities
from models.evaluation.paper_tables import DEFAULT_DIMENSIONS, DEFAULT_VERTICES, NAMES
from models.evaluation.study import Evaluation
from models.result import SCORERS

# Before school, childhood, adolescence, and two stages of adult life.
AGE_BANDS = (0, 5, 10, 18, 40, np.inf)
FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
SCORER_NAMES = {"headline": "Headline score", **SCORERS}

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Spread:
    """An area under the curve, over the splits that tested both cases and controls."""

    mean: float
    sd: float | None
    splits: int


@dataclass(frozen=True)
class Subgroup:
    by: str
    name: str
    cases: int
    controls: int
    sensitivity: Estimate | None
    specificity: Estimate | None
    auc: Estimate | None
    # A refused row may have no usable age or sex, so these are given only for everyone and by diagnosis.
    refused_cases: int | None
    sensitivity_with_refused: Estimate | None  # Counting them as missed.


def affected(evaluation: Evaluation) -> Mask:
    return np.array([bool(entry.diagnosis) for entry in evaluation.entries])


def pooled_area(evaluation: Evaluation, scores: Floats) -> Estimate | None:
    return auc(scores[affected(evaluation)], scores[~affected(evaluation)])


def area_over_splits(evaluation: Evaluation, scores: Floats) -> Spread | None:
    areas = [area.value for pair in _by_split(evaluation, scores) if (area := auc(*pair))]
    if not areas:
        return None
    return Spread(statistics.mean(areas), statistics.stdev(areas) if len(areas) > 1 else None, len(areas))


def roc_curves(evaluation: Evaluation) -> dict[str, dict[str, Floats]]:
    """Return each model's sensitivities at FALSE_POSITIVE_RATES, averaged over the splits, by family."""
    ours = {SCORER_NAMES.get(name, name): scores for name, scores in evaluation.scores.items()}
    papers = {
        f"{NAMES[cell.kind]} {('classifier', 'density', 'manifold')[cell.table - 2]}": scores
        for cell, scores in evaluation.paper.items()
        if cell.vertices == DEFAULT_VERTICES
        and cell.dimensions in (None, DEFAULT_DIMENSIONS)
        and cell.cases in (None, "all")
    }
    families: dict[str, dict[str, Floats]] = {}
    for family, models in (("FaceScreen", ours), ("Bannister et al.", papers)):
        for name, scores in models.items():
            if curves := [
                sensitivities(*pair, FALSE_POSITIVE_RATES) for pair in _by_split(evaluation, scores)
            ]:
                families.setdefault(family, {})[name] = np.mean(curves, 0)
    return families


def subgroups(evaluation: Evaluation, threshold: float) -> list[Subgroup]:
    is_case, flagged = affected(evaluation), evaluation.percentiles >= threshold
    scores = evaluation.scores["headline"]
    rows = []
    for by, name, members in _memberships(evaluation):
        cases, controls = members & is_case, members & ~is_case
        # A diagnosis has no controls of its own, so its area is against them all.
        area = auc(scores[cases], scores[~is_case if by == "diagnosis" else controls])
        rates = proportion(flagged[cases]), proportion(~flagged[controls])
        refused = {
            "all": len(evaluation.refused_cases),
            "diagnosis": evaluation.refused_cases.count(name),
        }.get(by)
        strict = None if refused is None else proportion(np.append(flagged[cases], np.zeros(refused, bool)))
        if members.any() or refused:
            rows.append(
                Subgroup(by, name, int(cases.sum()), int(controls.sum()), *rates, area, refused, strict)
            )
    return rows


def _memberships(evaluation: Evaluation) -> Iterator[tuple[str, str, Mask]]:
    entries = evaluation.entries
    yield "all", "Everyone", np.ones(len(entries), bool)
    ages = np.array([entry.subject.age_years for entry in entries])
    for low, high in pairwise(AGE_BANDS):
        name = f"{low} and over" if high == np.inf else f"{low} to under {high}" if low else f"Under {high}"
        yield "age", name, (low <= ages) & (ages < high)
    has_groups = any(entry.subject.group for entry in entries)
    for by, values in (
        ("sex", [str(entry.subject.sex) for entry in entries]),
        ("group", [entry.subject.group or "No group" for entry in entries if has_groups]),
        ("diagnosis", [entry.diagnosis for entry in entries]),
    ):
        for name in sorted({*values, *(evaluation.refused_cases if by == "diagnosis" else ())} - {""}):
            yield by, name, np.array(values) == name


def _by_split(evaluation: Evaluation, scores: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield the cases' and the controls' scores in each split that has both."""
    is_case = affected(evaluation)
    for number in sorted(set(evaluation.splits)):
        tested = (np.array(evaluation.splits) == number) & ~np.isnan(scores)
        if (tested & is_case).any() and (tested & ~is_case).any():
            yield scores[tested & is_case], scores[tested & ~is_case]
