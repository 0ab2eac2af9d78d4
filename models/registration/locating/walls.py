"""Keeps the outer wall of a scan that was given a thickness, as one is for printing."""

from dataclasses import replace

import torch
from torch import Tensor

from models.geometry.vectors import dot, rows, unit
from models.registration.fitting import gaps, neighbours
from models.registration.fitting.fit import CAREFUL, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Cloud, Surface
from models.registration.locating.candidates import FACE_RADIUS_MM, Candidate, CandidateFitter, cloud_round

# Seen from this far outside and inside, a single wall lies at one height, and a double one at two.
LOOK_MM = 12.0
MIN_THICKNESS_MM = 0.2  # A mixture of walls closer than this moves no score.
# Noise parts the two heights too. But a second wall hides half of the surface, and noise far less.
MIN_HIDDEN_SHARE = 0.35
SAMPLE_MM = 0.8
# Where to look for another wall over a triangle, and the least height that counts, in thicknesses.
LOOKS, MIN_HEIGHT = (0.7, 1.1, 1.8), 0.35
MIN_COSINE = 0.7  # The wall over a triangle runs alongside it. The other side of a crease does not.


class WallPeeler:
    def __init__(self, prior: Prior, fitter: Fitter, candidates: CandidateFitter) -> None:
        self._probes, self._fitter, self._candidates = prior.probes, fitter, candidates

    def outer(self, surface: Surface, found: Candidate) -> tuple[Surface, Candidate]:
        """Return the surface without what lies under the face's skin, and the fit to that."""
        placement, points = found.fit.placement, self._fitter.shape(found.fit.coefficients)
        normals = self._fitter.graph.normals(points)
        thickness_mm = self._thickness_mm(found, rows(points, self._probes), rows(normals, self._probes))
        if thickness_mm < MIN_THICKNESS_MM:
            return surface, found
        mm = float(placement.scale)
        near = surface.within(placement.translation, FACE_RADIUS_MM * mm)
        chosen = near.areas.nonzero()[:, 0]
        sides = rows(surface.sides, chosen)
        centres, facing = (
            rows(surface.corners, chosen) + sides.sum(1) / 3,
            unit(torch.linalg.cross(*sides.unbind(1))),
        )
        centres_mm = placement.undo(centres)
        nearest = neighbours.index(points).nearest(centres_mm)[:, 0]
        outward, on_face = rows(normals, nearest), (centres_mm - rows(points, nearest)).norm(dim=1) < LOOK_MM
        facing = facing * dot(facing @ placement.rotation, outward).sign()[:, None]
        hidden = _is_covered(near.sample(SAMPLE_MM * mm), centres, facing, thickness_mm * mm)
        # Only the face counts: a copy that was moved straight back hides nothing at the sides of the head.
        areas = rows(surface.areas, chosen) * on_face
        if areas[hidden].sum() < MIN_HIDDEN_SHARE * areas.sum():
            return surface, found
        peeled = replace(surface, areas=surface.areas.index_fill(0, chosen[hidden], 0))
        refitted = self._candidates.run(cloud_round(peeled, placement), found.fit, CAREFUL)
        likeness = replace(refitted.likeness, vouched=found.likeness.vouched)
        return peeled, replace(refitted, likeness=likeness)

    def _thickness_mm(self, found: Candidate, points: Tensor, normals: Tensor) -> float:
        cloud, placement, look = found.cloud, found.fit.placement, torch.full_like(points[:, 0], LOOK_MM)
        outer, inner = (
            gaps.measure(cloud, placement, points, normals, each).height_mm for each in (look, -look)
        )
        return float((outer - inner).median())


def _is_covered(cloud: Cloud, centres: Tensor, facing: Tensor, thickness: float) -> Tensor:
    covered = torch.zeros_like(centres[:, 0], dtype=torch.bool)
    for look in LOOKS:
        # From well above, the nearest sample is the upper wall's, however thin the gap between the two.
        lift = look * max(thickness, cloud.spacing)
        steps, normals = cloud.nearest(centres + lift * facing)
        steps = steps + lift * facing
        cosines, along = dot(normals, facing), dot(steps, facing)
        is_over = dot(steps, steps) - along**2 < (gaps.HOLE_SPACINGS * cloud.spacing) ** 2 + (along / 2) ** 2
        height = dot(steps, normals) * cosines.sign()
        covered |= is_over & (cosines.abs() > MIN_COSINE) & (height > MIN_HEIGHT * thickness)
    return covered
