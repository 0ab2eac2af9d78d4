"""Fit the five scorers to the controls' evidence."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from models.cohort.controls import Controls
from models.flows.fitting import Sample, Stopping, fit_flow
from models.flows.flow import Flow, Kind
from models.scoring.expected import ExpectedFaces
from models.scoring.multilevel import PEOPLE_PER_DIMENSION, fit_multilevel_scorer
from models.scoring.panel import CovarianceAlignment, Member, Panel
from models.scoring.probes import Probes
from models.scoring.regional import fit_regional
from models.scoring.variation import Variation
from models.splines import AgeBasis
from models.training.variation import misfit_covariance

# Real faces vary in about this many ways above a scanner's noise, and a syndrome may move any of them.
DENSITY_RANK = 80
MANIFOLD_DIMENSIONS = 10  # The paper's best.
MOST_AGE_BANDS = 6
PEOPLE_PER_AGE_BAND = 60


def fit_panel(
    controls: Controls,
    training: Sample,
    validation: Sample,
    basis: AgeBasis,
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
    members: dict[str, Member] = {
        "density_flow": flow("density flow", "non_gaussian", DENSITY_RANK),
        "manifold_flow": flow("manifold flow", "non_linear", MANIFOLD_DIMENSIONS),
        "mpca": fit_multilevel_scorer(training.x, growth, groups, validation.x, people),
        # Plain z-scores, as in the paper. Noise would take the weight off the features that vary least.
        "signature": fit_flow("independent", training, validation, rank=1, seed=seed, stopping=stopping),
        "regional": fit_regional(template, probes, variation, validation.x),
    }
    return Panel(basis, probes, CovarianceAlignment.identity(growth.shape[1], growth.device), members)


def group_labels(controls: Controls) -> list[int]:
    """Return each row's mPCA group, by sex and age band."""
    bands = min(MOST_AGE_BANDS, max(1, len(set(controls.people)) // PEOPLE_PER_AGE_BAND))
    edges = np.quantile(controls.ages, np.arange(1, bands) / bands)
    return [2 * int(edges.searchsorted(each.age_years)) + (each.sex == "male") for each in controls.subjects]


def _augmented(probes: Probes, sample: Sample, misfit: Tensor) -> Sample:
    """Add the paper's mirrored and symmetrised copies, and to each copy a smooth error of its own."""
    mirrored = probes.mirrored(sample.x)
    x = torch.cat([sample.x, mirrored, (sample.x + mirrored) / 2])
    return Sample(x + torch.randn_like(x) @ misfit.T, sample.context.repeat(3, 1))


def _square_root(covariance: Tensor) -> Tensor:
    jitter = 1e-2 * torch.eye(len(covariance), device=covariance.device)  # Far below the white noise of 1.
    root: Tensor = torch.linalg.cholesky(covariance.double() + jitter)
    return root.float()
