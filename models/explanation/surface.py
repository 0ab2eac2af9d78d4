"""The template as a surface on which maps are smoothed and summed."""

from functools import lru_cache

import torch
from torch import Tensor

from models.geometry.graph import Graph
from models.geometry.template import Template


@lru_cache(maxsize=2)
def graph_of(template: Template) -> Graph:
    # Made for keeps, so not under a caller's inference mode.
    with torch.inference_mode(False):
        return Graph.of(template.triangles)


@lru_cache(maxsize=2)
def vertex_areas(template: Template) -> Tensor:
    """Return each vertex's part of the surface, in mm². Vertices crowd on the eyes, nose and lips."""
    with torch.inference_mode(False):
        triangles = template.triangles.cpu()
        a, b, c = template.vertices_mm.cpu()[triangles.T]
        thirds = torch.linalg.cross(b - a, c - a).norm(dim=1).repeat_interleave(3) / 6
        return triangles.flatten().bincount(thirds).to(template.vertices_mm)


def smoothed(template: Template, values: Tensor, seen: Tensor, passes: int) -> Tensor:
    """Average (V,) values with their neighbours that were seen. The result is zero elsewhere."""
    total, weight = (
        graph_of(template).blur(torch.stack([values * seen, seen.to(values)], 1), passes).unbind(1)
    )
    return total / weight.clamp_min(1e-6) * seen
