"""How far a scan's surface lies from a shape, along the shape's normals."""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.geometry.placement import Placement
from models.geometry.vectors import dot, rows
from models.registration.fitting.surface import Cloud

HOLE_SPACINGS = 1.8  # Even samples strewn at random leave so wide a gap once in 25,000 times.
MIN_COSINE = 0.5  # A grazing ray meets a triangle's plane far from the triangle itself.
REACH_MM, STRIDE_MM = 21.0, 3.0  # As deep as a cleft, and as high as a pacifier's knob.
STRIDE_COST = 0.05  # In `miss`. Of two surfaces on a ray, the nearer is taken.


@dataclass(frozen=True)
class Gaps:
    height_mm: Tensor  # (N,), positive where the scan lies outside the shape
    miss: Tensor  # (N,), how far the ray passes from the nearest sample: above 1 over a hole
    agreement: Tensor  # (N,), the cosine between the two normals, without its sign
    samples: Tensor  # (N,), the cloud's point that each ray met

    def with_rows(self, chosen: Tensor, others: "Gaps") -> "Gaps":
        """Return these gaps, with `others` at the `chosen` indices."""
        return Gaps(
            **{name: each.index_copy(0, chosen, getattr(others, name)) for name, each in vars(self).items()}
        )

    def __getitem__(self, chosen: Tensor) -> "Gaps":
        return Gaps(**{name: each[chosen] for name, each in vars(self).items()})


def measure(cloud: Cloud, placement: Placement, points: Tensor, normals: Tensor, expected_mm: Tensor) -> Gaps:
    """Meet the scan along each normal, looking first at the height where it is expected.

    Unlike the closest point, a ray reaches into creases, such as the corners of the eyes and mouth.
    """
    queries = placement.apply(points + expected_mm[:, None] * normals)
    samples = cloud.closest(queries)
    steps = placement.undo_steps(rows(cloud.points, samples) - queries)
    found = rows(cloud.normals, samples) @ placement.rotation
    cosines, along = dot(found, normals), dot(steps, normals)
    sideways = steps - along[:, None] * normals
    slope = cosines / cosines.square().clamp(min=MIN_COSINE**2)
    height = expected_mm + along + dot(sideways, found) * slope
    miss = dot(sideways, sideways).sqrt() * (placement.scale / (HOLE_SPACINGS * cloud.spacing))
    return Gaps(height, miss, cosines.abs(), samples)


def trace(cloud: Cloud, placement: Placement, points: Tensor, normals: Tensor, inward: Tensor) -> Tensor:
    """Return the (N,) height at which each ray passes nearest to the scan, sought over its whole reach.

    `measure` stops at the brink of a groove or the foot of a step. Only `inward` rays look below the shape.
    """
    stops = torch.arange(-REACH_MM, REACH_MM + 1, STRIDE_MM, device=points.device).repeat(len(points))
    each = len(stops) // len(points)
    starts, along = points.repeat_interleave(each, 0), normals.repeat_interleave(each, 0)
    found = measure(cloud, placement, starts, along, stops)
    barred = (found.height_mm < -STRIDE_MM) & ~inward.repeat_interleave(each)
    barred |= found.height_mm.abs() > REACH_MM
    cost = found.miss + STRIDE_COST * found.height_mm.abs() / STRIDE_MM + torch.where(barred, torch.inf, 0)
    return found.height_mm.view(-1, each).gather(1, cost.view(-1, each).argmin(1, keepdim=True))[:, 0]
