"""The models of Bannister et al. 2022 on the paper's own inputs: the coordinates of random vertices."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from models.cohort.controls import Controls, split_by_person
from models.flows.fitting import BATCH, DEFAULT_STOPPING, Sample, Stopping, fit_flow
from models.flows.flow import MANIFOLDS, Flow, Kind
from models.geometry.pose import fit_rigid
from models.geometry.template import Template
from models.splines import AgeBasis
from models.subject import Subject

SHARES = (0.85, 0.15)  # Training and validation.
# That of the paper's coupling networks, whose width limits how many directions they can predict.
DENSITY_RANK = 32


@dataclass(frozen=True)
class Coordinates:
    """Takes (N, V, 3) faces to the (N, 3 n) coordinates of n vertices, with pose removed and size kept."""

    template: Template
    vertices: Tensor  # (n,)

    @classmethod
    def choose(cls, template: Template, count: int, seed: int) -> "Coordinates":
        order = torch.randperm(
            len(template.vertices_mm), generator=torch.Generator().manual_seed(seed), device="cpu"
        )
        return cls(template, order[:count].to(template.vertices_mm.device))

    def __call__(self, faces_mm: Tensor) -> Tensor:
        mean = self.template.vertices_mm
        aligned = (fit_rigid(faces, mean).apply(faces[:, self.vertices]) for faces in faces_mm.split(BATCH))
        return torch.cat([(points - mean[self.vertices]).flatten(1) for points in aligned])


@dataclass(frozen=True)
class PaperModel:
    coordinates: Coordinates
    basis: AgeBasis
    flow: Flow

    def score(self, faces_mm: Tensor, subjects: Sequence[Subject]) -> Tensor:
        """Return the paper's (N,) scores: negative log likelihood, or squared reconstruction error."""
        batches = zip(faces_mm.split(BATCH), self.basis(subjects).split(BATCH), strict=True)
        return torch.cat([self.flow.outlier_score(self.coordinates(faces), y) for faces, y in batches])


def augmented(template: Template, faces_mm: Tensor) -> Tensor:
    """Return (N, V, 3) faces in the template's frame, then their mirror images, then the means of the two."""
    upright = fit_rigid(faces_mm, template.vertices_mm).apply(faces_mm)
    mirrored = template.mirrored(upright)
    return torch.cat([upright, mirrored, (upright + mirrored) / 2])


def fit_paper_model(
    kind: Kind,
    controls: Controls,
    template: Template,
    *,
    vertices: int = 1000,
    dimensions: int = 10,
    seed: int = 0,
    stopping: Stopping = DEFAULT_STOPPING,
) -> PaperModel:
    """Fit one cell of the paper's Table 3 or 4. `dimensions` is that of a manifold."""
    coordinates = Coordinates.choose(template, vertices, seed)
    basis = AgeBasis.covering(controls.subjects, controls.faces_mm.device)
    context = basis(controls.subjects)
    training, validation = (
        torch.tensor(list(chain(*part)), device=context.device)
        for part in split_by_person(controls, SHARES, seed)
    )
    batches = training.split(BATCH)
    x = torch.cat([coordinates(augmented(template, controls.faces_mm[rows])) for rows in batches])
    flow = fit_flow(
        kind,
        Sample(x, torch.cat([context[rows].repeat(3, 1) for rows in batches])),
        Sample(coordinates(controls.faces_mm[validation]), context[validation]),
        rank=dimensions if kind in MANIFOLDS else min(DENSITY_RANK, x.shape[1] // 2),
        seed=seed,
        stopping=stopping,
    )
    return PaperModel(coordinates, basis, flow)
