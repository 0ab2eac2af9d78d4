"""How far a scan's surface lies from a shape, along the shape's normals."""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.geometry.placement import Placement
from models.geometry.vectors import dot, rows
from models.registration.fitting.surface import Cloud

# A gap this many sample spacings wide is a hole. Even random samples leave one only once in 25,000 times.
HOLE_SPACINGS = 1.8


@dataclass(frozen=True)
class RaySettings:
    min_cosine: float = 0.5  # A more grazing ray would meet a triangle's plane far from the triangle itself.
    reach_mm: float = 21.0  # As deep as a cleft, and as high as a pacifier's knob.
    stride_mm: float = 3.0  # The distance between trial points on a ray: about two spacings of the samples.
    stride_cost: float = 0.05  # In units of `miss` per stride, so that the nearer of two surfaces wins.


SETTINGS = RaySettings()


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
    """Cast a ray at the scan along each normal, starting at the height where the scan is expected.

    Unlike the closest point, a ray reaches into creases, such as the corners of the eyes and mouth.
    """
    queries = placement.apply(points.addcmul(expected_mm[:, None], normals))
    samples, directions = cloud.closest(queries), normals @ placement.rotation.T.contiguous()
    steps, found = (rows(cloud.points, samples) - queries) / placement.scale, rows(cloud.normals, samples)
    cosines, along = dot(found, directions), dot(steps, directions)
    sideways = steps.addcmul(along[:, None], directions, value=-1)
    slope = cosines / cosines.square().clamp(min=SETTINGS.min_cosine**2)
    height = expected_mm + along + dot(sideways, found) * slope
    miss = dot(sideways, sideways).sqrt() * (placement.scale / (HOLE_SPACINGS * cloud.spacing))
    return Gaps(height, miss, cosines.abs(), samples)


def trace(cloud: Cloud, placement: Placement, points: Tensor, normals: Tensor, inward: Tensor) -> Tensor:
    """Return the (N,) height at which each ray passes nearest to the scan, sought over its whole reach.

    `measure` stops at the brink of a groove or the foot of a step. Only `inward` rays look below the shape.
    """
    stops = torch.arange(
        -SETTINGS.reach_mm, SETTINGS.reach_mm + 1, SETTINGS.stride_mm, device=points.device
    ).repeat(len(points))
    each = len(stops) // len(points)
    starts, along = points.repeat_interleave(each, 0), normals.repeat_interleave(each, 0)
    found = measure(cloud, placement, starts, along, stops)
    barred = (found.height_mm < -SETTINGS.stride_mm) & ~inward.repeat_interleave(each)
    barred |= found.height_mm.abs() > SETTINGS.reach_mm
    cost = (
        found.miss
        + SETTINGS.stride_cost * found.height_mm.abs() / SETTINGS.stride_mm
        + torch.where(barred, torch.inf, 0)
    )
    return found.height_mm.view(-1, each).gather(1, cost.view(-1, each).argmin(1, keepdim=True))[:, 0]
