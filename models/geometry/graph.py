"""A mesh's connectivity, laid out for quick sums over neighbours on any device."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from models.geometry.normals import Fans
from models.geometry.vectors import dot


@dataclass(frozen=True)
class Graph:
    """Each edge appears once in each direction, ordered by the vertex that it leaves."""

    starts: Tensor  # (E,)
    ends: Tensor  # (E,)
    offsets: Tensor  # (V,), where each vertex's edges begin
    degrees: Tensor  # (V,)
    fans: Fans

    @classmethod
    def of(cls, triangles: Tensor) -> "Graph":
        count = int(triangles.max()) + 1
        first, second = triangles.flatten(), triangles.roll(1, 1).flatten()
        keys = torch.cat([first * count + second, second * count + first]).unique()
        degrees = (keys // count).bincount()
        return cls(
            starts=keys // count,
            ends=keys % count,
            offsets=degrees.cumsum(0) - degrees,
            degrees=degrees.float(),
            fans=Fans.of(triangles, count),
        )

    def total(self, values: Tensor, edge_weights: Tensor | None = None) -> Tensor:
        """Return the sum of (V,) or (V, K) values over each vertex's neighbours."""
        table = values.view(len(values), -1)
        sums = embedding_bag(self.ends, table, self.offsets, mode="sum", per_sample_weights=edge_weights)
        return sums.view(values.shape)

    def blur(self, values: Tensor, passes: int = 1) -> Tensor:
        """Average each vertex with its neighbours, repeatedly."""
        table, (vertices, offsets, shares) = values.view(len(values), -1), self._neighbourhoods
        for _ in range(passes):
            table = embedding_bag(vertices, table, offsets, mode="sum", per_sample_weights=shares.to(table))
        return table.view(values.shape)

    @cached_property
    @torch.inference_mode(False)
    def _neighbourhoods(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return each vertex's neighbours and itself, where each vertex's begin, and each one's share."""
        own = torch.arange(len(self.degrees), device=self.starts.device)
        starts, order = torch.cat([self.starts, own]).sort(stable=True)
        return (
            torch.cat([self.ends, own])[order].int(),
            (self.offsets + own).int(),
            1 / (self.degrees[starts] + 1),
        )

    def grow(self, mask: Tensor, rings: int = 1) -> Tensor:
        return self.blur(mask.float(), rings) > 0

    def rim(self) -> Tensor:
        """Return the mask of the vertices that have more edges than triangles."""
        return self.degrees > self.fans.corners.flatten().bincount()

    def normals(self, vertices: Tensor) -> Tensor:
        return self.fans.normals(vertices)

    def relief(self, vertices: Tensor, fine_passes: int, broad_passes: int) -> Tensor:
        """Return the (V,) height of the lightly smoothed surface above the same surface smoothed further."""
        fine = self.blur(vertices, fine_passes)
        broad = self.blur(fine, broad_passes)
        return dot(fine - broad, self.normals(broad))

    def spread(self, values: Tensor, weights: Tensor, stiffness: float, steps: int) -> Tensor:
        """Return u minimising sum_i w_i (u_i - v_i)^2 + stiffness sum_ij (u_i - u_j)^2.

        By a fixed number of preconditioned conjugate-gradient steps, so a gap is filled from its
        edge inward, about one ring a step.
        """
        diagonal = weights + stiffness * self.degrees
        solution, residual = torch.zeros_like(values), weights * values
        direction = residual / diagonal
        energy = residual @ direction
        for _ in range(steps):
            pushed = diagonal * direction - stiffness * self.total(direction)
            length = energy / (direction @ pushed + 1e-20)
            solution, residual = solution + length * direction, residual - length * pushed
            scaled = residual / diagonal
            energy, before = residual @ scaled, energy
            direction = scaled + energy / (before + 1e-20) * direction
        return solution
