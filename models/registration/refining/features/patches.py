"""Small grids laid on the template around chosen landmarks, and the curvature of a surface on them."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import Delaunay
from torch import Tensor
from torch.nn.functional import embedding_bag

from models.geometry import mesh
from models.geometry.mesh import Floats, Indices
from models.geometry.template import Template
from models.geometry.vectors import dot, unit

# A grid has a point every millimetre, this far from its centre: upward, and outward from the midline.
HALF_HEIGHT, HALF_WIDTH = 9, 13
SHAPE = (2 * HALF_HEIGHT + 1, 2 * HALF_WIDTH + 1)
SMOOTHING_MM = 0.9  # Evens out a scanner's noise and triangles, and keeps an eyelid's edge.
FACING_MM, REACH_MM = 10.0, 30.0  # Vertices this near set a grid's direction, and may lie under it.


@dataclass(frozen=True)
class Patches:
    corners: Tensor  # (P * rows * columns, 3), the template's triangle under each point
    weights: Tensor  # The same shape, barycentric
    sides: Tensor  # (P,), 1 on the left. A grid on the right is a mirror image, and has -1.
    down_columns: Tensor  # (3, rows, rows), which smooth, and take the first and second derivatives
    along_rows: Tensor  # (3, columns, columns), likewise

    @classmethod
    def of(cls, template: Template, centres_mm: Tensor) -> "Patches":
        like = template.vertices_mm
        vertices, normals = (each.cpu().double().numpy() for each in (like, template.normals(like)))
        grids = [_grid(vertices, normals, centre) for centre in centres_mm.cpu().double().numpy()]
        corners, weights = (torch.from_numpy(np.concatenate(parts)) for parts in zip(*grids, strict=True))
        down, along = (torch.from_numpy(_derivatives(count)).to(like) for count in SHAPE)
        return cls(corners.to(like.device), weights.to(like), centres_mm[:, 0].sign(), down, along)

    def sample(self, values: Tensor) -> Tensor:
        """Return the template's (V, K) values at the grids' points, end to end."""
        return embedding_bag(self.corners, values, mode="sum", per_sample_weights=self.weights)

    def curvature(self, points_mm: Tensor) -> Tensor:
        """Return twice the mean curvature, (P, rows, columns), positive in a groove or a pit."""
        planes = points_mm.view(-1, *SHAPE, 3).permute(0, 3, 1, 2)
        level, rising, bending = (operator @ planes for operator in self.down_columns)
        smooth, slope, bend = self.along_rows.mT
        u, uu, v, vv = (
            each.movedim(1, -1) for each in (level @ slope, level @ bend, rising @ smooth, bending @ smooth)
        )
        normals = unit(torch.linalg.cross(u, v)) * self.sides[:, None, None, None]
        return dot(uu, normals) / dot(u, u) + dot(vv, normals) / dot(v, v)


def ramp(values: Tensor, none: float, full: float) -> Tensor:
    """Return 0 at `none` and 1 at `full`, with a straight line between them."""
    return ((values - none) / (full - none)).clamp(0, 1)


def _grid(vertices: Floats, normals: Floats, centre: Floats) -> tuple[Indices, Floats]:
    distances = np.linalg.norm(vertices - centre, axis=1)
    x, _, z = normals[distances < FACING_MM].mean(0)
    outward = np.sign(centre[0]) * np.array([z, 0, -x]) / np.hypot(x, z)
    near = np.flatnonzero(distances < REACH_MM)
    flat = (vertices[near] - centre) @ np.array([[0, 1, 0], outward]).T
    steps = np.indices(SHAPE).reshape(2, -1).T - [HALF_HEIGHT, HALF_WIDTH]
    corners, weights = mesh.locate(Delaunay(flat), steps.astype(float))
    return near[corners], weights


def _derivatives(count: int) -> Floats:
    # Reflecting through each end, and not in it, keeps a slope from passing for a bend there.
    padded = np.pad(np.eye(count), ((count - 1,) * 2, (0, 0)), mode="reflect", reflect_type="odd")
    # SciPy has this filter, but importing it would add 50 ms to every start.
    places = np.arange(len(padded))
    kernel = np.exp(-(((places[:, None] - places) / SMOOTHING_MM) ** 2) / 2)
    smooth = kernel / kernel.sum(1, keepdims=True) @ padded
    slope = np.gradient(smooth, axis=0)
    return np.stack([smooth, slope, np.gradient(slope, axis=0)])[:, count - 1 : 2 * count - 1]
