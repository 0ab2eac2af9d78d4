"""Leaves walls, floors and curtains out of the search, so that a room costs little more than a head.

A face bends two ways at once, and is deep. So the search keeps the cubes in which the surface's normals
point along all three axes and its points lie in no plane, and the cubes next to those.
"""

from dataclasses import replace

import torch
from torch import Tensor

from models.geometry.vectors import rows, unit
from models.registration.fitting.surface import Surface
from models.registration.locating.scene import cube_keys

CROWDED_MM2 = 6e5  # Two heads and their shoulders take less.
CUBE_MM = 70.0
# Of the least of the three variances: of the normals, which is 0.1 or more round a nose, and of the points.
MIN_BEND, MIN_DEPTH_MM = 0.04, 2.5
MAX_TRIANGLE_MM2 = 300.0  # No face is drawn with triangles so large.


def without_backdrop(surface: Surface, mm: float) -> Surface:
    """`mm` is the surface's length to a millimetre."""
    if surface.areas.sum() < CROWDED_MM2 * mm**2:
        return surface
    areas = surface.areas * (surface.areas < MAX_TRIANGLE_MM2 * mm**2)
    centres = (surface.corners + surface.sides.sum(1) / 3) / (CUBE_MM * mm)
    keys, cubes = cube_keys(centres, 1).unique(return_inverse=True)
    shares = areas / rows(areas.new_zeros(len(keys)).index_add_(0, cubes, areas), cubes).clamp(min=1e-30)
    normals = unit(torch.linalg.cross(surface.sides[:, 0], surface.sides[:, 1]))
    offsets = centres - centres.floor()
    offsets = offsets - rows(
        offsets.new_zeros(len(keys), 3).index_add_(0, cubes, shares[:, None] * offsets), cubes
    )
    bends, depths = (_least_variance(each, shares, cubes, len(keys)) for each in (normals, offsets))
    shaped = keys[(bends > MIN_BEND) & (depths > (MIN_DEPTH_MM / CUBE_MM) ** 2)]
    steps = torch.arange(-1, 2, device=keys.device)
    kept = torch.isin(keys, shaped[:, None] + cube_keys(torch.cartesian_prod(steps, steps, steps), 1))
    return replace(surface, areas=areas * kept[cubes])


def _least_variance(vectors: Tensor, shares: Tensor, cubes: Tensor, count: int) -> Tensor:
    products = (shares[:, None] * vectors)[:, :, None] * vectors[:, None]
    moments = products.new_zeros(count, 3, 3).index_add_(0, cubes, products.nan_to_num(0, 0, 0))
    least: Tensor = torch.linalg.eigvalsh(moments)[:, 0]
    return least
