"""How far a scan's surface lies from a shape, along the shape's normals."""

from dataclasses import dataclass

from torch import Tensor

from models.geometry.placement import Placement
from models.geometry.vectors import dot
from models.registration.fitting.surface import Cloud

HOLE_SPACINGS = 1.8  # Even samples strewn at random leave so wide a gap once in 25,000 times.
MIN_COSINE = 0.5  # A grazing ray meets a triangle's plane far from the triangle itself.


@dataclass(frozen=True)
class Gaps:
    height_mm: Tensor  # (N,), positive where the scan lies outside the shape
    miss: Tensor  # (N,), how far the ray passes from the nearest sample: above 1 over a hole
    agreement: Tensor  # (N,), the cosine between the two normals, without its sign


def measure(cloud: Cloud, placement: Placement, points: Tensor, normals: Tensor, expected_mm: Tensor) -> Gaps:
    """Meet the scan along each normal, looking first at the height where it is expected.

    Unlike the closest point, a ray reaches into creases, such as the corners of the eyes and mouth.
    """
    steps, found = cloud.nearest(placement.apply(points + expected_mm[:, None] * normals))
    steps, found = placement.undo_steps(steps), found @ placement.rotation
    cosines, along = dot(found, normals), dot(steps, normals)
    sideways = steps - along[:, None] * normals
    slope = cosines / cosines.square().clamp(min=MIN_COSINE**2)
    height = expected_mm + along + dot(sideways, found) * slope
    return Gaps(
        height,
        dot(sideways, sideways).sqrt() * (placement.scale / (HOLE_SPACINGS * cloud.spacing)),
        cosines.abs(),
    )
