"""Carries a fit from the lattice to the whole template, and settles it on the scan along its normals."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from models.geometry.graph import Graph
from models.geometry.template import Template
from models.geometry.vectors import unit
from models.registration.fitting import gaps
from models.registration.fitting.fit import Fit, Fitter
from models.registration.fitting.gaps import Gaps
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Cloud

STIFFNESS = 0.15  # Evens out scanner noise, and keeps the lips and eyelids.
OUTLIER_MM = 1.5
FILL_STEPS = 14


@dataclass(frozen=True)
class DenseFit:
    """The fitted shape on every vertex, at the template's size, and where the scan lies from it."""

    points: Tensor
    normals: Tensor
    gaps: Gaps


class Detailer:
    def __init__(self, template: Template, prior: Prior, fitter: Fitter) -> None:
        self.graph = Graph.of(template.triangles)
        self._prior, self._fitter = prior, fitter
        # What the lattice is too coarse to hold.
        self._finesse = template.vertices_mm - self.upsample(template.vertices_mm[prior.lattice])

    def upsample(self, values: Tensor) -> Tensor:
        prior = self._prior
        return embedding_bag(prior.cell_corners, values, mode="sum", per_sample_weights=prior.cell_weights)

    def points(self, fit: Fit) -> Tensor:
        return self.upsample(self._fitter.shape(fit.coefficients)) + self._finesse

    def densify(self, cloud: Cloud, fit: Fit) -> DenseFit:
        points = self.points(fit)
        normals = unit(self.graph.blur(self.graph.normals(points)))
        heights = self.upsample(fit.relief_mm[:, None])[:, 0]
        heights = gaps.measure(cloud, fit.placement, points, normals, heights).height_mm
        return DenseFit(points, normals, gaps.measure(cloud, fit.placement, points, normals, heights))

    def settle(self, dense: DenseFit, assessed: Tensor) -> tuple[Tensor, Tensor]:
        """Return the face, and its RMS distance from the scan. What is not assessed is filled in smoothly."""
        heights, weights = dense.gaps.height_mm, assessed.float()
        rough = self.graph.spread(heights, weights, 1.0, 4)
        weights = weights * dense.gaps.agreement.square() / (1 + ((heights - rough) / OUTLIER_MM).square())
        smooth = self.graph.spread(heights, weights, STIFFNESS, FILL_STEPS)
        misses = (heights - smooth) * dense.gaps.agreement
        residual = (torch.where(assessed, misses.square(), 0).sum() / assessed.sum().clamp(min=1)).sqrt()
        return dense.points + smooth[:, None] * dense.normals, residual
