"""The points that measurements are made of: landmarks, and patches of skin where there is no landmark.

A site is the weighted mean of a patch of the template's vertices, which evens out a scanner's noise.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from models.anatomy import LANDMARKS
from models.geometry.template import Template


@dataclass(frozen=True)
class Gaussian:
    """A weighting of the template's vertices as seen from the front. Lengths are in millimetres."""

    x: float
    y: float
    sd_x: float
    sd_y: float

    def radii(self, x: Tensor, y: Tensor) -> Tensor:
        return torch.hypot((x - self.x) / self.sd_x, (y - self.y) / self.sd_y)

    def weights(self, x: Tensor, y: Tensor) -> Tensor:
        radii = self.radii(x, y).clamp(max=PATCH_REACH)  # The exponential is slow where it underflows.
        return normalize(torch.exp(-radii.square() / 2) * (radii < PATCH_REACH), p=1, dim=0)


PATCH_REACH = 2.5  # In SDs. The tails are cut, so that nothing far away moves a site.
# On the midline or the left. `NAME` takes both sides together, and `NAME_r` and `NAME_l` one each.
PATCHES = {
    "upper_forehead": Gaussian(0, 72, 6, 4),
    "metopic": Gaussian(0, 65, 2.5, 6),
    "parametopic": Gaussian(16, 65, 3, 6),
    "eminence": Gaussian(26, 70, 9, 4),
    "frontal": Gaussian(36, 62, 4, 5),
    "temple": Gaussian(45, 59, 4, 5),
    "glabella": Gaussian(0, 54, 6, 4),
    "inner_brow": Gaussian(16, 52, 4, 4),
    "brow": Gaussian(30, 52, 8, 3),
    "outer_brow": Gaussian(44, 50, 4, 4),
    "globe": Gaussian(30, 34, 5, 4),
    "inner_eye": Gaussian(19, 33, 4, 4),
    "lower_lid": Gaussian(30, 25, 6, 2),
    "orbital_rim": Gaussian(53, 36, 3, 6),
    "infraorbital": Gaussian(29, 14, 7, 4),
    "root": Gaussian(0, 43, 3, 3),
    "bridge": Gaussian(7, 34, 1.5, 4),
    "dorsum": Gaussian(0, 24, 2.5, 4),
    "tip": Gaussian(8, 6, 1.5, 3),
    "supratip": Gaussian(0, 11, 3, 2),
    "infratip": Gaussian(0, -3, 3, 1.5),
    "paranasal": Gaussian(24, 2, 3.5, 7),
    "malar": Gaussian(45, 13, 6, 6),
    "zygomatic": Gaussian(61, 12, 2, 8),
    "cheek": Gaussian(42, -18, 7, 8),
    "outer_cheek": Gaussian(58, -14, 2, 6),
    "premaxilla": Gaussian(0, -12, 6, 3),
    "philtrum": Gaussian(0, -19, 1.2, 2),
    "philtral_ridge": Gaussian(5.5, -19, 1.2, 2),
    "outer_lip": Gaussian(11, -19, 1.5, 2),
    "commissure": Gaussian(28, -30, 3, 4),
    "jowl": Gaussian(35, -40, 5, 6),
    "jaw": Gaussian(49, -40, 4, 6),
    "jaw_border": Gaussian(36, -56, 4, 4),
    "symphysis": Gaussian(0, -50, 7, 5),
    "chin": Gaussian(0, -60, 7, 6),
    "chin_tip": Gaussian(0, -64, 3, 4),
    "chin_side": Gaussian(22, -60, 3, 4),
}
# Narrow strips side by side across the upper lip, from the right to the left.
LIP_STRIPS = {f"lip{x:+}": Gaussian(x, -16, 1.2, 3.5) for x in range(-20, 21, 2)}
POINTS = (*LANDMARKS, *(name + side for name in PATCHES for side in ("", "_r", "_l")), *LIP_STRIPS)

# This fraction of a point's own vertices must be assessed. The rest are interpolated from them.
MIN_SEEN = 0.7
# Scanners leave holes between the eyelids and lips, and in the nostrils. A point at the edge of one is placed
# by the skin around it, so it counts as seen if some skin near it is, and most of a ring around the opening.
# Anything that covers the whole eye or mouth covers the ring too. Parted lips have no stomion.
OPENINGS = {
    Gaussian(30, 34, 18, 9): ("en", "ex", "ps", "pi", "globe", "inner_eye", "lower_lid"),
    Gaussian(0, -4, 19, 8): ("c", "sn", "sbal", "al", "ac", "tip", "infratip", "premaxilla"),
    Gaussian(0, -29, 28, 11): ("ls", "cph", "li", "ch", "commissure"),
}
RING_RADII = (1.0, 1.5)  # In the patch's SDs.
NEAR_MM = 7.0
MIN_NEAR_SEEN = 0.25


@dataclass(frozen=True)
class Means:
    """Weighted means over vertices: a sparse matrix, summed in an order that repeats on a GPU too."""

    vertices: Tensor
    weights: Tensor
    offsets: Tensor

    @classmethod
    def of(cls, matrix: Tensor) -> "Means":
        rows, vertices = matrix.nonzero().T.contiguous()
        counts = rows.bincount(minlength=len(matrix))
        return cls(vertices, matrix[rows, vertices], counts.cumsum(0) - counts)

    def __call__(self, values: Tensor) -> Tensor:
        """Return the (R, ...) means of (V, ...) values."""
        table = values.reshape(len(values), -1)
        means = embedding_bag(
            self.vertices, table, self.offsets, mode="sum", per_sample_weights=self.weights.to(table)
        )
        return means.view(-1, *values.shape[1:])


def locate(template: Template, faces_mm: Tensor) -> Tensor:
    """Return the (..., P, 3) POINTS of (..., V, 3) faces."""
    sites = _means(template)[0](faces_mm.movedim(-2, 0)).movedim(0, -2)
    return torch.cat([template.landmarks(faces_mm), sites], -2)


def seen_points(template: Template, assessed: Tensor) -> set[str]:
    """Return the POINTS that rest on enough of the (V,) assessed vertices."""
    own, near, ring = _means(template)[1](assessed.float()).view(3, -1)
    enough = (own >= MIN_SEEN) | ((near >= MIN_NEAR_SEEN) & (ring >= MIN_SEEN))
    return {name for name, seen in zip(POINTS, enough.tolist(), strict=True) if seen}


@lru_cache(maxsize=4)
def _means(template: Template) -> tuple[Means, Means]:
    # The result is cached, so it must not inherit a caller's inference mode.
    with torch.inference_mode(False):
        sites = _site_weights(template)
        return Means.of(sites), Means.of(_support(template, sites))


def _site_weights(template: Template) -> Tensor:
    x, y, _ = template.vertices_mm.unbind(1)
    sides = [patch.weights(across, y) for patch in PATCHES.values() for across in (x.abs(), -x, x)]
    return torch.stack([*sides, *(strip.weights(x, y) for strip in LIP_STRIPS.values())])


def _support(template: Template, sites: Tensor) -> Tensor:
    """Return the (3 P, V) weights of each point's own vertices, those near it, and its opening's ring."""
    vertices = template.vertices_mm
    corners = vertices.new_zeros(len(LANDMARKS), len(vertices)).scatter(1, template.landmark_vertices, 1 / 3)
    own = torch.cat([corners, sites])
    near, ring = torch.zeros_like(own), torch.zeros_like(own)
    x, y, _ = vertices.unbind(1)
    for opening, names in OPENINGS.items():
        for side, across in (("", x.abs()), ("_r", -x), ("_l", x)):
            radii, places = opening.radii(across, y), torch.stack([across, y], 1)
            for row in (POINTS.index(name + side) for name in names if name + side in POINTS):
                centre_x, centre_y = (own[row] @ places).tolist()
                near[row] = Gaussian(centre_x, centre_y, NEAR_MM, NEAR_MM).weights(across, y)
                ring[row] = normalize(((radii > RING_RADII[0]) & (radii < RING_RADII[1])).float(), p=1, dim=0)
    return torch.cat([own, near, ring])
