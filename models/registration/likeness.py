"""Tells a face from anything else, without asking how typical it is.

A flexible template can be wrapped round almost any surface, and a severely affected face may lie
further from the mean than a smooth blob does. What only a face has is the pattern of hollows and
ridges: eye sockets, a nose between them, lips below. Likeness is the correlation of that pattern,
under the fitted template, with the mean face's. It ignores proportions and depth.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.registration import gaps
from models.registration.fit import Fit, Fitter
from models.registration.prior import Prior
from models.registration.surface import Cloud, dot, unit
from models.template import Template

FINE_PASSES, BROAD_PASSES = 1, 6
RIDGE_MM = 0.8  # Deeper relief than this counts little more, so that the nose does not outweigh the rest.
FAR_MM = 6.0
SURE, FACE = 0.82, 0.66
PARTS = (("nose", "midface"), ("eye_r", "eye_l"), ("mouth",))


@dataclass(frozen=True)
class Likeness:
    overall: float
    parts: tuple[float, ...]
    seen: float

    @property
    def merit(self) -> float:
        return self.overall * self.seen**0.5

    @property
    def is_sure(self) -> bool:
        return self.merit >= SURE

    @property
    def is_face(self) -> bool:
        return self.overall >= FACE


class Judge:
    def __init__(self, template: Template, prior: Prior, fitter: Fitter) -> None:
        self._fitter, self._graph = fitter, fitter.graph
        parts = torch.stack([torch.stack([template.region(name) for name in part]).any(0) for part in PARTS])
        parts = self._graph.grow(parts[:, prior.lattice].T.contiguous()).T
        self._zones = torch.cat([parts.any(0, keepdim=True), parts]).float()
        self._pattern = self._relief(prior.mean_mm)

    def _relief(self, points: Tensor) -> Tensor:
        fine = self._graph.blur(points, FINE_PASSES)
        broad = self._graph.blur(fine, BROAD_PASSES)
        return (dot(fine - broad, self._graph.normals(broad)) / RIDGE_MM).tanh()

    def likeness(self, cloud: Cloud, fit: Fit) -> Likeness:
        points = self._fitter.shape(fit.coefficients)
        normals = self._graph.normals(points)
        found = gaps.measure(cloud, fit.placement, points, normals, fit.relief_mm)
        seen = ((found.miss < 1) & (found.height_mm.abs() < FAR_MM)).float()
        relief = self._relief(points + (seen * found.height_mm)[:, None] * normals)
        weights = self._zones * self._graph.blur(seen, 2) ** 4
        weights = weights / (weights.sum(1, keepdim=True) + 1e-9)
        a, b = (values - (weights @ values)[:, None] for values in (relief, self._pattern))
        correlations = (weights * a * b).sum(1) / (
            (weights * a * a).sum(1) * (weights * b * b).sum(1) + 1e-9
        ).sqrt()
        overall, *parts = correlations.tolist()
        return Likeness(overall, tuple(parts), float(self._zones[0] @ seen / self._zones[0].sum()))
