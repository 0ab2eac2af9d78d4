"""Fit the five scorers to the controls' evidence."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from models.cohort.controls import Controls
from models.flows.fitting import Sample, Stopping, fit_flow
from models.flows.flow import Flow, Kind
from models.scoring.expected import ExpectedFaces
from models.scoring.multilevel import PEOPLE_PER_DIMENSION, fit_multilevel_scorer
from models.scoring.panel import Panel
from models.scoring.probes import Probes
from models.scoring.regional import fit_regional
from models.scoring.variation import Variation
from models.training.variation import misfit_covariance

# That of the paper's coupling networks, whose width limits how many directions they can predict.
DENSITY_RANK = 32
MANIFOLD_DIMENSIONS = 10  # The paper's best.
MOST_AGE_BANDS = 6
PEOPLE_PER_AGE_BAND = 60
# The centroid of a smaller group is mostly chance, and too near to one person's face.
MIN_GROUP_PEOPLE = 10


def fit_panel(
    controls: Controls,
    training: Sample,
    validation: Sample,
    expected: ExpectedFaces,
    probes: Probes,
    variation: Variation,
    *,
    seed: int,
    stopping: Stopping,
    report: Callable[[str], None],
) -> Panel:
    """`training` is the evidence of `controls`, row for row."""
    template, people = expected.template, len(set(controls.people))
    misfit = _square_root(misfit_covariance(template, probes))
    learning, checking = (_augmented(probes, sample, misfit) for sample in (training, validation))

    def flow(name: str, kind: Kind, rank: int) -> Flow:
        report(f"Fitting the {name}")
        rank = min(rank, people // PEOPLE_PER_DIMENSION)
        return fit_flow(kind, learning, checking, rank=rank, seed=seed, noise=1.0, stopping=stopping)

    growth = training.context @ probes.read(
        expected.changes_mm.float(), template.normals(template.vertices_mm)
    )
    groups = torch.tensor(group_labels(controls), device=growth.device)
    grouped = groups >= 0
    return Panel(
        probes=probes,
        density_flow=flow("density flow", "non_gaussian", DENSITY_RANK),
        manifold_flow=flow("manifold flow", "non_linear", MANIFOLD_DIMENSIONS),
        signature=flow("independent Gaussian", "independent", 1),
        mpca=fit_multilevel_scorer(
            training.x[grouped], growth[grouped], groups[grouped], validation.x, people
        ),
        regional=fit_regional(template, probes, variation, validation.x),
    )


def group_labels(controls: Controls) -> list[int]:
    """Return each row's mPCA group: by sex, age band and `group`, or by fewer of them if that is too small.

    A row that is left over even by sex alone has the label −1.
    """
    bands = min(MOST_AGE_BANDS, max(1, len(set(controls.people)) // PEOPLE_PER_AGE_BAND))
    edges = np.quantile(controls.ages, np.arange(1, bands) / bands)
    keys = [(each.sex, int(edges.searchsorted(each.age_years)), each.group) for each in controls.subjects]
    labels, numbers = [-1] * len(controls), dict[tuple[object, ...], int]()
    for depth in (3, 2, 1):
        waiting = [row for row, label in enumerate(labels) if label < 0]
        sizes = Counter(key for key, _ in {(keys[row][:depth], controls.people[row]) for row in waiting})
        for row in waiting:
            if sizes[keys[row][:depth]] >= MIN_GROUP_PEOPLE:
                labels[row] = numbers.setdefault(keys[row][:depth], len(numbers))
    return labels


def _augmented(probes: Probes, sample: Sample, misfit: Tensor) -> Sample:
    """Add the paper's mirrored and symmetrised copies, and to each copy a smooth error of its own."""
    mirrored = probes.mirrored(sample.x)
    x = torch.cat([sample.x, mirrored, (sample.x + mirrored) / 2])
    return Sample(x + torch.randn_like(x) @ misfit.T, sample.context.repeat(3, 1))


def _square_root(covariance: Tensor) -> Tensor:
    jitter = 1e-2 * torch.eye(len(covariance), device=covariance.device)  # Far below the white noise of 1.
    root: Tensor = torch.linalg.cholesky(covariance.double() + jitter)
    return root.float()
