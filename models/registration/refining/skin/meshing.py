"""What a scan's own triangles tell of how its surface was made."""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.geometry.vectors import dot, rows
from models.registration.fitting.surface import Cloud, Surface


@dataclass(frozen=True)
class Facets:
    """(N,) triangles of the scan."""

    length_mm: Tensor  # Of the longest side.
    width_mm: Tensor  # Across that side.
    laplacians: Tensor  # (N, 2), the size of the umbrella operator and of its square, per unit of length


class Meshing:
    def __init__(self, surface: Surface, cloud: Cloud, mm: float) -> None:
        """`mm` is a millimetre in the surface's units."""
        self._surface, self._cells, self._mm = surface, cloud.cells, mm
        self.is_scanners = surface.meshed  # Triangles that were made from a point cloud tell nothing.
        self._laplacians = _laplacians(surface)

    def under(self, samples: Tensor) -> Facets:
        """Return the triangles on which these of the cloud's points lie."""
        surface, cells = self._surface, rows(self._cells, samples)
        first, second = rows(surface.sides, cells).unbind(1)
        lengths = torch.stack([dot(side, side) for side in (first, second, first - second)]).amax(0).sqrt()
        a, b, c = rows(self._laplacians, rows(surface.triangles, cells).T)
        widths = 2 * rows(surface.areas, cells) / lengths
        return Facets(lengths / self._mm, widths / self._mm, (a + b + c) / lengths[:, None])


def _laplacians(surface: Surface) -> Tensor:
    """Return (V, 2): |L x| and |L L x|, where L x is a vertex's step to the mean of its neighbours."""
    used = surface.areas.nonzero()[:, 0]
    corners = rows(surface.triangles, used).T.flatten()
    degrees = corners.bincount(minlength=int(surface.triangles.max()) + 1).clamp(min=1)

    def umbrella(first: Tensor, second: Tensor) -> Tensor:
        """Take each triangle's two (3, F) sides, and return (3, V)."""
        pulls = torch.cat([first + second, second.sub(first, alpha=2), first.sub(second, alpha=2)], 1)
        return pulls.new_zeros(3, len(degrees)).index_add_(1, corners, pulls) / (2 * degrees)

    once = umbrella(*rows(surface.sides, used).flatten(1).T.contiguous().chunk(2))
    a, b, c = once.index_select(1, corners).chunk(3, 1)
    return torch.stack([each.square().sum(0).sqrt() for each in (once, umbrella(b - a, c - a))], 1)
