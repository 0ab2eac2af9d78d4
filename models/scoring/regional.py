"""Matched filters for a change in one place, or in overall size, which a sum over the whole face drowns.

For a displacement whose evidence is a, the most powerful test is t = aᵀ Λ x / SD, with Λ the controls'
precision. The score is log Σ_j w_j exp(t_j² / 2), close to the log Bayes factor for "one of these is present".
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from models.scoring.probes import Probes, spread_over_left
from models.scoring.reading import compare
from models.scoring.variation import Variation
from models.template import Template

# Gaussian bumps, each pushed along x, y and z: their SD in millimetres, and how many cover half the face.
BUMPS = ((10.0, 60), (18.0, 24), (30.0, 8))
# The prior odds of a change in overall size, beside 1 for each width of bump and 1 for all other stretches.
SIZE_WEIGHT = 2.0


@dataclass(frozen=True)
class RegionalScorer:
    """Filters for the left side. Each is tried on the face, on its mirror image and on the sum of both."""

    filters: Tensor  # (J, D), in float16
    gains: Tensor  # (3, J), one over each response's SD
    log_weights: Tensor  # (J,)

    def __call__(self, evidence: Tensor, mirrored: Tensor) -> Tensor:
        return (self.responses(evidence, mirrored).square() / 2 + self.log_weights).flatten(-2).logsumexp(-1)

    def responses(self, evidence: Tensor, mirrored: Tensor) -> Tensor:
        left, right = evidence @ self._filters, mirrored @ self._filters
        return torch.stack([left, right, left + right], -2) * self.gains

    @cached_property
    def _filters(self) -> Tensor:
        return self.filters.float().T


def fit_regional(
    template: Template, probes: Probes, variation: Variation, evidence: Tensor
) -> RegionalScorer:
    """Fit to the (N, D) evidence of controls."""
    fields, weights = _displacements(template)
    points = template.vertices_mm
    changes = probes.read(fields, template.normals(points))
    upright = compare(template, probes, points, points, torch.ones_like(points[:, 0]).bool()).read(points)
    filters = variation.precision(variation.discount(upright)(changes))
    filters = (filters / filters.abs().amax(1, keepdim=True)).half()
    exact = filters.float()
    sides = torch.stack([exact, probes.mirrored(exact), exact + probes.mirrored(exact)])
    # The model's variance includes noise that the controls may lack, and theirs what the model missed.
    variances = torch.maximum(variation.variance_along(sides), (sides @ evidence.T).square().mean(-1))
    gains = variances.clamp(min=1e-2).rsqrt()
    return RegionalScorer(filters, gains, (weights / weights.sum() / len(sides)).log())


def _displacements(template: Template) -> tuple[Tensor, Tensor]:
    """Return (J, V, 3) displacements and their (J,) prior weights."""
    points = template.vertices_mm
    axes = torch.eye(3, device=points.device)
    centred = points - points.mean(0)
    families = [centred[None], (centred.T[:, None, :, None] * axes[:, None]).flatten(0, 1)]
    for width_mm, count in BUMPS:
        centres = points[spread_over_left(template, count, margin_mm=width_mm / 2)]
        bumps = torch.exp(-((torch.cdist(centres, points) / width_mm) ** 2) / 2)
        families.append((bumps[:, None, :, None] * axes[:, None]).flatten(0, 1))
    weights = torch.cat([points.new_full([len(family)], 1 / len(family)) for family in families])
    weights[0] = SIZE_WEIGHT
    return torch.cat(families), weights
