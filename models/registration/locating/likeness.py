"""Tells a face from anything else, without asking how typical it is.

A flexible template can be wrapped round almost any surface, and a severely affected face may lie
further from the mean than a smooth blob does. What only a face has is the pattern of hollows and
ridges: eye sockets, a nose between them, lips below. Likeness is the correlation of that pattern,
under the fitted template, with the mean face's, reduced where the pattern is fainter than a face's.
It ignores proportions. Where that is in doubt, symmetry decides: a severe face's pattern departs from
the mean face's alike on both sides, and a chance match's does not.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.geometry.template import Template
from models.geometry.vectors import dot, rows
from models.registration.fitting import gaps
from models.registration.fitting.fit import Fit, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Cloud

FINE_PASSES, BROAD_PASSES = 1, 6
RIDGE_MM = 0.8  # Deeper relief than this counts little more, so that the nose does not outweigh the rest.
FAR_MM = 6.0
FEATURES = ("nose", "midface", "eye_r", "eye_l", "mouth")
# Unaffected faces reach about 0.9, severely affected ones 0.55 to 0.8, and other surfaces under 0.6.
SURE, FACE = 0.78, 0.63
# Each point of symmetry beyond what chance matches show lowers FACE by this much.
CHANCE_SYMMETRY, SYMMETRY_WEIGHT = 0.65, 0.55
# A ring or a bowl is symmetric too, so symmetry counts only where this much of the features is there.
WHOLE_SEEN = 0.75
# Part of a face must match better than a whole one, and a smaller patch than this can match by chance.
PART_OF_A_FACE, MIN_SEEN = 0.7, 0.3
# A search tries hundreds of places, and the best of them matches by chance. Landmarks name a single place.
VOUCHED_FOR = 0.42
# The template squeezed onto half a face matches by less than this.
FAINT = 0.66


@dataclass(frozen=True)
class Likeness:
    value: float
    seen: float  # The part of the features that has surface under it.
    symmetry: float  # The correlation of the pattern with its mirror image.
    vouched: bool = False  # Whether landmarks say that a face lies here.

    @property
    def merit(self) -> float:
        """Ranks fits: of two that match alike, the one that explains more is better."""
        return float(self.value * self.seen**0.5)

    @property
    def is_sure(self) -> bool:
        return self.merit >= SURE

    @property
    def is_faint(self) -> bool:
        return self.value < FAINT and not self.vouched

    @property
    def is_face(self) -> bool:
        is_part = self.value >= PART_OF_A_FACE and self.seen >= MIN_SEEN
        needed = FACE - SYMMETRY_WEIGHT * max(0, self.symmetry - CHANCE_SYMMETRY) * (self.seen >= WHOLE_SEEN)
        return is_part or self.merit >= (VOUCHED_FOR if self.vouched else needed)


class FaceVerifier:
    def __init__(self, template: Template, prior: Prior, fitter: Fitter) -> None:
        self._fitter, self._graph = fitter, fitter.graph
        self._features = self._graph.grow(template.region(*FEATURES)[prior.lattice]).float()
        self._pattern = self._relief(prior.mean_mm)
        opposite = template.mirror[prior.lattice]
        self._opposite, self._opposite_shares = prior.cell_corners[opposite], prior.cell_weights[opposite]

    def _mirrored(self, values: Tensor) -> Tensor:
        return dot(rows(values, self._opposite), self._opposite_shares)

    def _relief(self, points: Tensor) -> Tensor:
        return (self._graph.relief(points, FINE_PASSES, BROAD_PASSES) / RIDGE_MM).tanh()

    def likeness(self, cloud: Cloud, fit: Fit) -> Likeness:
        points = self._fitter.shape(fit.coefficients)
        normals = self._graph.normals(points)
        found = gaps.measure(cloud, fit.placement, points, normals, fit.relief_mm)
        seen = (found.miss < 1) & (found.height_mm.abs() < FAR_MM)
        relief = self._relief(points + torch.where(seen, found.height_mm, 0)[:, None] * normals)
        # Beside a gap the relief is partly the template's own, which would match itself.
        weights = self._features * self._graph.blur(seen.float(), 2) ** 4
        value = _match(relief, self._pattern, weights)
        symmetry = _match(relief, self._mirrored(relief), weights * self._mirrored(weights))
        share_seen = self._features @ seen.float() / self._features.sum()
        return Likeness(*torch.stack([value, share_seen, symmetry]).tolist())


def _match(found: Tensor, expected: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted correlation of two (N,) patterns, reduced where `found` is the fainter."""
    weights = weights / (weights.sum() + 1e-9)
    theirs, ours = (values - weights @ values for values in (found, expected))
    shared, their_power, our_power = (weights @ each for each in (theirs * ours, theirs**2, ours**2))
    return shared / (our_power * their_power.maximum(our_power) + 1e-9).sqrt()
