"""Vertex normals, weighted by triangle area."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from models.geometry.mesh import Array
from models.geometry.vectors import rows, unit


@dataclass(frozen=True)
class Fans:
    """The triangles round each vertex. Summing in this fixed order is repeatable on a GPU too."""

    corners: Tensor  # (3, F), the triangles
    triangles: Tensor  # (3 F,), those round each vertex in turn
    offsets: Tensor  # (V,), where each vertex's begin

    @classmethod
    def of(cls, triangles: Tensor, count: int) -> "Fans":
        corners = triangles.flatten()
        sizes = corners.bincount(minlength=count)
        return cls(triangles.T.contiguous(), corners.argsort(stable=True) // 3, sizes.cumsum(0) - sizes)

    def normals(self, vertices: Tensor) -> Tensor:
        """Return the outward unit normals of (..., V, 3) vertices."""
        a, b, c = rows(vertices.movedim(-2, 0), self.corners)
        areas = torch.linalg.cross(b - a, c - a)
        sums = embedding_bag(self.triangles, areas.flatten(1), self.offsets, mode="sum")
        return unit(sums.view(-1, *areas.shape[1:]).movedim(0, -2))


def vertex_normals(vertices: Array, triangles: Array) -> Array:
    """Return the normals of a mesh that is met only once."""
    fans = Fans.of(torch.from_numpy(np.array(triangles, np.int64)), len(vertices))
    return fans.normals(torch.from_numpy(np.array(vertices))).numpy()
