"""Carries a fit from the lattice to the whole template, and settles it on the scan along its normals."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from models.geometry.graph import Graph
from models.geometry.placement import Placement
from models.geometry.template import Template
from models.geometry.vectors import unit
from models.registration.fitting import gaps
from models.registration.fitting.fit import Fit, Fitter
from models.registration.fitting.gaps import Gaps
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Cloud

STIFFNESS = 0.15  # Evens out scanner noise, and keeps the lips and eyelids.
OUTLIER_MM = 1.5
ODD_WEIGHT = 4.0  # Against STIFFNESS, this keeps nine tenths of the depth of a groove one vertex wide.
FILL_STEPS = 14
SURPRISE_MM = 0.2  # Where the scan lies this near to where it was expected, a second look finds the same.
ASTRAY = 0.8  # In `miss`. A ray that passes so far from its sample may have met the surface elsewhere.


@dataclass(frozen=True)
class DenseFit:
    """The fitted shape on every vertex, at the template's size, and where the scan lies from it."""

    points: Tensor
    normals: Tensor
    gaps: Gaps

    @property
    def surface(self) -> Tensor:
        """Where each vertex's normal meets the scan."""
        return self.points + self.gaps.height_mm[:, None] * self.normals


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
        found = gaps.measure(cloud, fit.placement, points, normals, heights)
        off = ((found.height_mm - heights).abs() > SURPRISE_MM).nonzero()[:, 0]
        again = gaps.measure(cloud, fit.placement, points[off], normals[off], found.height_mm[off])
        return DenseFit(points, normals, found.with_rows(off, again))

    def traced(self, cloud: Cloud, placement: Placement, dense: DenseFit, inward: Tensor) -> DenseFit:
        """Follow the rays that went astray onto objects, and the `inward` ones into grooves as well."""
        return _retraced(cloud, placement, dense, dense.gaps.miss > ASTRAY, dense.normals, inward)

    def into_clefts(self, cloud: Cloud, placement: Placement, dense: DenseFit, clefts: Tensor) -> DenseFit:
        """Look straight back. The lip's own normals lean, and meet a cleft's ends before its floor."""
        forward = dense.normals.new_tensor([0, 0, 1]).expand_as(dense.normals)
        return _retraced(cloud, placement, dense, clefts, forward, clefts)

    def settle(self, dense: DenseFit, assessed: Tensor, odd: Tensor) -> tuple[Tensor, Tensor]:
        """Return the face, and its RMS distance from the scan.

        What is not assessed is filled in smoothly. `odd` skin is followed however steep or sudden it is.
        """
        heights, weights = dense.gaps.height_mm, assessed.float()
        rough = self.graph.spread(heights, weights, 1.0, 4)
        weights = weights * dense.gaps.agreement.square() / (1 + ((heights - rough) / OUTLIER_MM).square())
        smooth = self.graph.spread(heights, weights.masked_fill(odd, ODD_WEIGHT), STIFFNESS, FILL_STEPS)
        misses = (heights - smooth) * dense.gaps.agreement
        residual = (torch.where(assessed, misses.square(), 0).sum() / assessed.sum().clamp(min=1)).sqrt()
        return dense.points + smooth[:, None] * dense.normals, residual


def _retraced(
    cloud: Cloud, placement: Placement, dense: DenseFit, chosen: Tensor, directions: Tensor, inward: Tensor
) -> DenseFit:
    """Trace the `chosen` vertices' rays, and take those that meet the scan."""
    rays = chosen.nonzero()[:, 0]
    if not len(rays):
        return dense
    points, along = dense.points[rays], directions[rays]
    found = gaps.measure(
        cloud, placement, points, along, gaps.trace(cloud, placement, points, along, inward[rays])
    )
    met = found.miss < ASTRAY
    normals = dense.normals.index_copy(0, rays[met], along[met])
    return DenseFit(dense.points, normals, dense.gaps.with_rows(rays[met], found[met]))
