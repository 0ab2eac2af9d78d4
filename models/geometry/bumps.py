"""Gaussian bumps on the template: the local changes that matched filters look for, and relief is made of."""

import torch
from torch import Tensor

from models.geometry.mesh import farthest_points
from models.geometry.template import Template
from models.geometry.vectors import dot

# Keeps the far tails from becoming subnormal numbers, with which arithmetic is very slow.
FURTHEST_SQUARED = 40


def bump_heights(points_mm: Tensor, centres_mm: Tensor, widths_mm: Tensor | float) -> Tensor:
    """Return (B, V) bumps of height 1. A width is an SD: one for all, or (B, 1, 3) along each axis."""
    reach = (points_mm - centres_mm[:, None]) / widths_mm
    return dot(reach, reach).clamp_max(FURTHEST_SQUARED).mul(-0.5).exp()


def bump_fields(template: Template, centres: Tensor, widths_mm: Tensor | float) -> Tensor:
    """Return (B, 4, V, 3) displacements of 1 mm at these vertices: along the normal, x, y and z."""
    points = template.vertices_mm
    return bump_heights(points, points[centres], widths_mm)[:, None, :, None] * bump_directions(template)


def bump_directions(template: Template) -> Tensor:
    points = template.vertices_mm
    axes = torch.eye(3).to(points)[:, None].expand(3, *points.shape)
    return torch.cat([template.normals(points)[None], axes])


def spread_over_left(template: Template, count: int, margin_mm: float) -> Tensor:
    """Return evenly spread vertices of the left half, at least `margin_mm` from the midline."""
    left = (template.vertices_mm[:, 0] >= margin_mm).nonzero()[:, 0]
    points = template.vertices_mm[left].double().cpu().numpy()
    return left[torch.from_numpy(farthest_points(points, points[:1], count)).to(left.device)]
