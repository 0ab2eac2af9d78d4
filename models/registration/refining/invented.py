"""Finds surface that a scanner's software made up where it saw none.

| Made as | Told by |
|---|---|
| A membrane or thin plate | The mesh's Laplacian, or its square, vanishes. Measured vertices are noisy |
| A bridge over a shadow | Triangles far longer than the scan's others, and thin |
| The end of the field of view | A plane where a face curves |
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.graph import Graph
from models.geometry.template import Template
from models.geometry.vectors import dot, rows
from models.registration.fitting.surface import Cloud, Surface
from models.registration.refining import masks
from models.registration.refining.detail import DenseFit
from models.registration.refining.zones import Zones

FAIRED = 0.05  # Of the face's median Laplacian. No patch of measured skin, however smoothed, is under 0.12.
BRIDGE_FACTOR, BRIDGE_MM = 3.5, 7.0  # Decimation leaves triangles up to 3 times the median length.
BRIDGE_ASPECT = 3.0  # Length over width.
MIN_BRIDGE_AGREEMENT = 0.75  # A spike or a groove's wall has long triangles too, but is steep.
ACROSS_MOUTH = 0.15
BRIDGE_EDGE = 0.7  # Of that length. A bridge narrows toward its ends.
# In radians. The flattest skin bends more than the first, and the flattest nose's tip more than the second.
PLANE_BEND, CUT_TIP_BEND = 0.002, 0.05
TIP_MM = 16.0
MIN_VERTICES, MIN_TIP_VERTICES = 10, 2
SUNK_MM = 1.3  # Beside made-up surface, what lies this far below the fit is more of it.
MARGIN_RINGS = 3  # Each test fails at the patch's edge, where measured skin is among the neighbours.


@dataclass(frozen=True)
class Meshing:
    """What each of a cloud's (N,) samples lies on."""

    laplacians: Tensor  # (N, 2), the size of the mesh's umbrella operator and of its square, per unit length
    lengths_mm: Tensor  # (N,), its triangle's longest side
    thin: Tensor  # (N,)


def meshing_of(surface: Surface, cloud: Cloud, mm: float) -> Meshing:
    """`mm` is a millimetre in the surface's units."""
    if not surface.meshed:  # No scanner made these triangles, so they tell nothing.
        alike = torch.ones_like(cloud.points)
        return Meshing(alike[:, :2], alike[:, 0], alike[:, 0] < 0)
    near = (surface.areas > 0).nonzero()[:, 0]
    corners = rows(surface.triangles, near).T.contiguous()
    first, second = rows(surface.sides, near).permute(1, 2, 0)
    count = int(surface.triangles.max()) + 1
    degrees = corners.flatten().bincount(minlength=count).clamp(min=1)

    def umbrella(first: Tensor, second: Tensor) -> Tensor:
        """Return each vertex's (3, V) step to the mean of its neighbours, from the (3, F) sides."""
        pulls = torch.cat([first + second, second - 2 * first, first - 2 * second], 1)
        return pulls.new_zeros(3, count).index_add_(1, corners.flatten(), pulls) / (2 * degrees)

    once = umbrella(first, second)
    a, b, c = (once.index_select(1, corner) for corner in corners)
    sizes = torch.stack([each.square().sum(0).sqrt() for each in (once, umbrella(b - a, c - a))], 1)
    first, second = rows(surface.sides, cloud.cells).unbind(1)
    lengths = torch.stack([dot(side, side) for side in (first, second, first - second)]).amax(0).sqrt()
    thin = lengths.square() > 2 * BRIDGE_ASPECT * rows(surface.areas, cloud.cells)
    a, b, c = rows(sizes, rows(surface.triangles, cloud.cells).T)
    return Meshing((a + b + c) / lengths[:, None], lengths / mm, thin)


class InventionDetector:
    def __init__(self, template: Template, graph: Graph, zones: Zones) -> None:
        self._graph, self._zones = graph, zones
        points = template.vertices_mm
        tip = template.landmarks(points)[LANDMARKS.index("prn")]
        self._tip = ((points - tip).norm(dim=1) < TIP_MM) & (graph.normals(points)[:, 2] > 0.6)

    def detect(self, dense: DenseFit, meshing: Meshing, seen: Tensor, known: Tensor) -> Tensor:
        """Return the (V,) mask, with what was `known` before."""
        graph = self._graph
        bend = self._bend(dense.surface)
        seeds = masks.sizeable(
            graph, seen & (self._faired(dense, meshing) | (bend < PLANE_BEND)), MIN_VERTICES
        )
        seeds |= masks.sizeable(graph, seen & self._tip & (bend < CUT_TIP_BEND), MIN_TIP_VERTICES)
        bridged = self._bridged(dense, meshing, seen)
        if not (seeds | bridged | known).any():
            return seeds
        seeds = graph.grow(seeds, MARGIN_RINGS - 1) | masks.closed(graph, bridged, 2)
        sunk = graph.grow(seeds | known, 2) & ((dense.gaps.height_mm < -SUNK_MM) | (dense.gaps.miss > 1))
        return masks.filled(graph, known | graph.grow(seeds | sunk))

    def _faired(self, dense: DenseFit, meshing: Meshing) -> Tensor:
        sizes = rows(meshing.laplacians, dense.gaps.samples)
        return (sizes < FAIRED * sizes.median(0).values).any(1)

    def _bridged(self, dense: DenseFit, meshing: Meshing, seen: Tensor) -> Tensor:
        graph, lengths = self._graph, rows(meshing.lengths_mm, dense.gaps.samples)
        limit = (BRIDGE_FACTOR * lengths.median()).clamp(min=BRIDGE_MM)
        thin = seen & rows(meshing.thin, dense.gaps.samples) & (lengths > limit)
        seeds = masks.sizeable(
            graph, thin & (graph.blur(dense.gaps.agreement) > MIN_BRIDGE_AGREEMENT), MIN_VERTICES
        )
        bridged = torch.zeros_like(seeds)
        for part in masks.components(graph, masks.reached(graph, seeds, lengths > BRIDGE_EDGE * limit)):
            # A sheet across an open mouth is what holds the fitted lips apart.
            if (part & self._zones.between_lips).sum() < ACROSS_MOUTH * part.sum():
                bridged |= part
        return bridged

    def _bend(self, surface_mm: Tensor) -> Tensor:
        """Return the (V,) spread of the normals within about 3 mm, in radians."""
        mean = self._graph.blur(self._graph.normals(self._graph.blur(surface_mm)), 2)
        return (1 - dot(mean, mean)).relu().sqrt()
