"""A scan's surface as evenly spread points, so that nothing later depends on how it was meshed."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from models.geometry.components import connected_components
from models.geometry.mesh import Floats, Indices
from models.geometry.vectors import dot, rows, unit
from models.registration.fitting import neighbours

# Steps of the R2 sequence, which covers a triangle evenly however many points it gets.
LOW_DISCREPANCY = (0.7548776662466927, 0.5698402909980532)
MAX_SAMPLES = 400_000  # Bounds time and memory on a mesh of very many layers.


class Cloud:
    """Points on a surface, each with its triangle's normal. The normals' signs mean nothing."""

    def __init__(self, points: Tensor, normals: Tensor, spacing: float, cells: Tensor) -> None:
        self.points, self.normals, self.spacing = points, normals, spacing
        self.cells = cells  # Each point's triangle, as a row of the surface.
        self._index = neighbours.index(points)

    def closest(self, queries: Tensor) -> Tensor:
        """Return the index of the point nearest to each of (..., 3) queries."""
        return self._index.nearest(queries.reshape(-1, 3)).view(queries.shape[:-1])

    def nearest(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Return the step to the nearest point from each of (..., 3) queries, and the normal there."""
        found = self.closest(queries)
        return rows(self.points, found) - queries, rows(self.normals, found)

    def part(self, kept: Tensor) -> "Cloud":
        return Cloud(self.points[kept], self.normals[kept], self.spacing, self.cells[kept])


@dataclass(frozen=True)
class Surface:
    """A scan in single precision: its points are the scan's, less `origin`, over `length`."""

    origin: Floats
    length: float
    corners: Tensor  # (F, 3), each triangle's first corner
    sides: Tensor  # (F, 2, 3), from there to the other two
    areas: Tensor  # (F,), 0 for a triangle that is left out
    triangles: Tensor  # (F, 3), vertex numbers
    meshed: bool = True  # False if the triangles were not the scanner's, but made from a point cloud.

    @classmethod
    def of(cls, vertices: Floats, triangles: Indices, device: torch.device, meshed: bool = True) -> "Surface":
        # Medians, so that a stray piece far away costs the face no precision.
        some = vertices[:: len(vertices) // 1000 + 1]
        origin = np.median(some, axis=0)
        length = float(np.median(np.abs(some - origin).max(1))) or 1.0
        points = torch.from_numpy((vertices - origin) / length).to(device, torch.float32)
        numbers = torch.from_numpy(triangles).to(device)
        a, b, c = (rows(points, corner) for corner in numbers.T)
        first, second = b.sub_(a), c.sub_(a)
        sides, doubled = torch.stack([first, second], 1), torch.linalg.cross(first, second)
        areas = (dot(doubled, doubled).sqrt() / 2).nan_to_num(0, 0, 0)
        return cls(origin, length, a, sides, areas, numbers, meshed)

    def from_scan(self, points: Floats) -> Tensor:
        return torch.from_numpy((points - self.origin) / self.length).to(self.corners)

    def to_scan(self, points: Tensor) -> Floats:
        placed: Floats = points.cpu().double().numpy() * self.length + self.origin
        return placed

    def within(self, centre: Tensor, radius: float) -> "Surface":
        offsets = self.corners - centre
        return replace(self, areas=self.areas * (dot(offsets, offsets) < radius**2))

    def pieces(self) -> Tensor:
        """Return the number of the connected piece that each vertex belongs to."""
        return connected_components(self.triangles.T, int(self.triangles.max()) + 1)

    def sample(self, spacing: float) -> Cloud:
        """Return one point for each square of `spacing`."""
        running = self.areas.cumsum(0, dtype=torch.float64)
        count = max(1, min(round(float(running[-1]) / spacing**2), MAX_SAMPLES))
        turns = torch.arange(count, device=running.device, dtype=torch.float64) + 0.5
        # The points lie evenly along the running area. Counting the triangles before each gives its own.
        points_passed = (running * (count / running[-1]) + 0.5).nan_to_num(count).long()
        cells = points_passed.bincount(minlength=count)[:count].cumsum(0)
        u, v = ((turns * step).frac().float() for step in LOW_DISCREPANCY)
        fold = (u + v > 1).float()
        first, second = rows(self.sides, cells).unbind(1)
        points = (
            rows(self.corners, cells) + (u - fold).abs()[:, None] * first + (v - fold).abs()[:, None] * second
        )
        return Cloud(points, unit(torch.linalg.cross(first, second)), spacing, cells)
