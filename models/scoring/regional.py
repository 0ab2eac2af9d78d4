"""Matched filters for a change in one place, or in overall size, which a sum over the whole face drowns.

For a displacement whose evidence is a, the most powerful test is t = aᵀ Λ x / SD, with Λ the controls'
precision. The score is log Σ_j w_j exp(t_j² / 2), close to the log Bayes factor for "one of them is there".
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from models.geometry.bumps import bump_fields, spread_over_left
from models.geometry.template import Template
from models.scoring.probes import Probes
from models.scoring.reading import template_reading
from models.scoring.variation import Variation


@dataclass(frozen=True)
class Bumps:
    """Gaussian bumps of one width, spread over half the face."""

    width_mm: float
    count: int
    slides: bool  # Whether they are also pushed along x, y and z, or only along the normal.
    # Healthy faces have more small oddities than a Gaussian allows, so t is multiplied by this.
    credibility: float


BUMPS = (Bumps(10.0, 70, False, 0.7), Bumps(17.0, 30, True, 0.8), Bumps(28.0, 10, True, 0.9))
# Real faces spread more than simulated ones along a pure change of scale, which rests on the rim.
SCALE_CREDIBILITY = 0.8
# Stretches and shears of the whole face.
STRETCH_CREDIBILITY = 0.9
# A crooked nose or one raised brow is commoner still.
ONE_SIDED_CREDIBILITY = 0.85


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
    points = template.vertices_mm
    normals, centred = template.normals(points), points - points.mean(0)
    discount = variation.discount(template_reading(template, probes))

    def matched(fields: Tensor) -> Tensor:
        return variation.precision(discount(probes.read(fields, normals)))

    axes = torch.eye(3, device=points.device)
    # Size is tried twice: as it stands, and as a pure change of scale, which growth never is.
    families = [
        (discount(probes.read(centred[None], normals)), 1.0),
        (matched(centred[None]), SCALE_CREDIBILITY),
        (matched((centred.T[:, None, :, None] * axes[:, None]).flatten(0, 1)), STRETCH_CREDIBILITY),
        *((matched(_displacements(template, bumps)), bumps.credibility) for bumps in BUMPS),
    ]
    filters = torch.nn.functional.normalize(torch.cat([family for family, _ in families])).half()
    credibility = torch.cat([points.new_full([len(family)], each) for family, each in families])
    weights = torch.cat([points.new_full([len(family)], 1 / len(family)) for family, _ in families])
    gains = _gains(filters.float(), probes, variation, evidence) * credibility
    gains[:2] *= ONE_SIDED_CREDIBILITY
    return RegionalScorer(filters, gains, (weights / weights.sum() / len(gains)).log())


def _gains(filters: Tensor, probes: Probes, variation: Variation, evidence: Tensor) -> Tensor:
    sides = torch.stack([filters, probes.mirrored(filters), filters + probes.mirrored(filters)])
    # The model's variance includes noise that the controls may lack, and theirs what the model missed.
    both_sides = torch.cat([evidence, probes.mirrored(evidence)])
    variances = torch.maximum(variation.variance_along(sides), (sides @ both_sides.T).square().mean(-1))
    return variances.clamp(min=1).rsqrt()  # A filter may cancel its own mirror image.


def _displacements(template: Template, bumps: Bumps) -> Tensor:
    """Return (J, V, 3) displacements."""
    fields = bump_fields(template, spread_over_left(template, bumps.count, margin_mm=0.0), bumps.width_mm)
    return fields.flatten(0, 1) if bumps.slides else fields[:, 0]
