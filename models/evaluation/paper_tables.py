"""The cells of Bannister et al.'s Tables 2 to 4, and the scores that each gives on one split."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from models.cohort.manifest import Entry
from models.cohort.registered import Cohort
from models.evaluation.baselines import STEPS, fit_classifier
from models.evaluation.paper_models import Coordinates, augmented, fit_paper_model
from models.evaluation.splits import Split
from models.flows.fitting import BATCH, Stopping
from models.flows.flow import DENSITIES, MANIFOLDS, Kind
from models.geometry.template import Template

Cases = Literal["all", "tenth", "one"]

VERTICES, DIMENSIONS = (100, 1000, 5000), (1, 10, 50, 100)
DEFAULT_VERTICES, DEFAULT_DIMENSIONS = 1000, 10
CASES: tuple[Cases, ...] = ("all", "tenth", "one")
NAMES: dict[Kind, str] = {
    "independent": "Independent Gaussian",
    "gaussian": "Gaussian",
    "non_gaussian": "Non-Gaussian",
    "linear": "Linear",
    "non_linear": "Non-linear",
}


@dataclass(frozen=True)
class Cell:
    kind: Kind  # For a supervised baseline, linear or non-linear.
    vertices: int
    dimensions: int | None = None  # Of a manifold.
    cases: Cases | None = None  # Those that a supervised baseline is trained on.

    @property
    def table(self) -> int:
        return 2 if self.cases else 4 if self.dimensions else 3


def cells(full: bool) -> list[Cell]:
    counts, sizes = (VERTICES, DIMENSIONS) if full else ((DEFAULT_VERTICES,), (DEFAULT_DIMENSIONS,))
    return [
        *(Cell(kind, count, cases=cases) for cases in CASES for kind in MANIFOLDS for count in counts),
        *(Cell(kind, count) for kind in DENSITIES for count in counts),
        *(Cell(kind, count, size) for kind in MANIFOLDS for count in counts for size in sizes),
    ]


def commonest_diagnosis(entries: Sequence[Entry]) -> str:
    """It stands in for the paper's Down syndrome."""
    counts = Counter({entry.person: entry.diagnosis for entry in entries if entry.diagnosis}.values())
    return min(counts, key=lambda name: (-counts[name], name), default="")


def scores_of(
    cell: Cell, cohort: Cohort, split: Split, template: Template, seed: int, stopping: Stopping
) -> Tensor:
    """Return a score for each test row; NaN where the cell does not test that row."""
    if cell.cases:
        return _supervised(cell, cohort, split, template, seed, min(STEPS, stopping.max_steps))
    model = fit_paper_model(
        cell.kind,
        cohort.take(split.controls).as_controls(),
        template,
        vertices=cell.vertices,
        dimensions=cell.dimensions or DEFAULT_DIMENSIONS,
        seed=seed,
        stopping=stopping,
    )
    test = cohort.take(split.test).as_controls()
    return model.score(test.faces_mm, test.subjects)


def _supervised(
    cell: Cell, cohort: Cohort, split: Split, template: Template, seed: int, steps: int
) -> Tensor:
    coordinates = Coordinates.choose(template, cell.vertices, seed)

    def inputs(rows: list[int]) -> Tensor:
        batches = torch.tensor(rows).split(BATCH)
        return torch.cat([coordinates(augmented(template, cohort.faces_mm[batch])) for batch in batches])

    cases = training_cases(cell.cases, cohort.entries, split, seed)
    if not cases:
        return torch.full((len(split.test),), math.nan)
    classifier = fit_classifier(
        inputs(cases), inputs(split.controls), linear=cell.kind == "linear", seed=seed, steps=steps
    )
    scores = classifier.logits(coordinates(cohort.faces_mm[split.test]))
    if cell.cases == "one":
        # The question is whether one diagnosis teaches it to find the others.
        taught = cohort.entries[cases[0]].diagnosis
        scores[torch.tensor([cohort.entries[row].diagnosis == taught for row in split.test])] = math.nan
    return scores


def training_cases(which: Cases | None, entries: Sequence[Entry], split: Split, seed: int) -> list[int]:
    if which == "one":
        commonest = commonest_diagnosis(entries)
        return [row for row in split.cases if entries[row].diagnosis == commonest]
    people = sorted({entries[row].person for row in split.cases})
    chosen = set(
        random.Random(seed).sample(people, math.ceil(len(people) / 10)) if which == "tenth" else people
    )
    return [row for row in split.cases if entries[row].person in chosen]
