"""Finds surface that a scanner's software made up where it saw none.

| Made as | Told by |
|---|---|
| A membrane or thin plate | The mesh's Laplacian, or its square, vanishes. Measured vertices are noisy |
| The same, remeshed | No mean curvature over a wide patch, which sags below the fit |
| A bridge over a shadow | Triangles far longer than the scan's others, and thin |
| The end of the field of view | A plane where a face curves |
"""

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.graph import Graph
from models.geometry.template import Template
from models.geometry.vectors import dot
from models.registration.refining.detail import DenseFit
from models.registration.refining.skin import masks
from models.registration.refining.skin.meshing import Facets, Meshing
from models.registration.refining.skin.texture import OFF_MM, roughness
from models.registration.refining.skin.zones import Zones

FAIRED = 0.05  # Of the face's median Laplacian. No patch of measured skin, however smoothed, is under 0.12.
BRIDGE_FACTOR, BRIDGE_MM = 3.5, 7.0  # Decimation leaves triangles up to 3 times the median length.
EVEN_MESH_FACTOR = 2.3  # And up to twice the ninth decile, which is the lower limit on an even mesh.
BRIDGE_ASPECT = 3.0  # Length over width.
MIN_BRIDGE_AGREEMENT, BRIDGE_ROUGHNESS_MM = 0.75, 0.3  # A bridge lies along the fit, and evenly.
ACROSS_MOUTH = 0.15  # The part of a bridge that lies between the lips, if it spans an open mouth.
BRIDGE_EDGE = 0.7  # Of that length. A bridge narrows toward its ends.
# In radians. The flattest skin bends more than the first, and the broadest nose's tip more than the second.
PLANE_BEND, CUT_TIP_BEND = 0.002, 0.03
FINE_CUT_BEND = 0.015  # The same for a cut too small to stay flat when smoothed.
TIP_MM = 16.0
MIN_VERTICES, MIN_TIP_VERTICES = 10, 2
# A remeshed membrane is still a minimal surface, and sags. Sagging skin is so level over 70 vertices at most.
LEVEL_PER_MM, SAG_MM, MIN_LEVEL_VERTICES = 0.003, 1.5, 85
LEVEL_PASSES, LEVEL_MM2 = 4, 6.9  # That smoothing moves a surface by its mean curvature times this area.
MARGIN_RINGS = 3  # Each test fails at the patch's edge, where measured skin is among the neighbours.


class InventionDetector:
    def __init__(self, template: Template, graph: Graph, zones: Zones) -> None:
        self._graph, self._zones = graph, zones
        self._upper_lip, points = zones.place("upper lip"), template.vertices_mm
        tip = template.landmarks(points)[LANDMARKS.index("prn")]
        self._tip = ((points - tip).norm(dim=1) < TIP_MM) & (graph.normals(points)[:, 2] > 0.6)

    def detect(self, dense: DenseFit, meshing: Meshing, seen: Tensor, known: Tensor) -> Tensor:
        """Return the (V,) mask, with what was `known` before."""
        graph, facets = self._graph, meshing.under(dense.gaps.samples)
        bend = self._bend(graph.blur(dense.surface), 2)
        cut = (bend < CUT_TIP_BEND) | (self._bend(dense.surface, 1) < FINE_CUT_BEND)
        meshed = seen & meshing.is_scanners
        faired = (facets.laplacians < FAIRED * facets.laplacians.median(0).values).any(1)
        seeds = masks.sizeable(graph, meshed & faired, MIN_VERTICES)
        # One large facet of a coarse mesh is a plane too.
        planar = (bend < PLANE_BEND) & (facets.width_mm < BRIDGE_MM)
        seeds |= masks.sizeable(graph, seen & planar, MIN_VERTICES)
        seeds |= masks.sizeable(graph, seen & self._tip & cut, MIN_TIP_VERTICES)
        seeds |= self._sagging(dense, seen)
        bridged = self._bridged(dense, facets, meshed)
        if not (seeds | bridged | known).any():
            return seeds
        seeds = graph.grow(seeds, MARGIN_RINGS - 1) | masks.closed(graph, bridged, 2)
        sunk = graph.grow(seeds | known, 2) & ((dense.gaps.height_mm < -OFF_MM) | (dense.gaps.miss > 1))
        found = graph.grow(seeds | sunk)
        # A fit that a patch had dragged out of place now shows which part of the face it really lies on.
        stale = masks.reached(graph, found, known) & ~graph.grow(found, MARGIN_RINGS)
        return masks.closed(graph, known & ~stale | found, MARGIN_RINGS)

    def _sagging(self, dense: DenseFit, seen: Tensor) -> Tensor:
        graph = self._graph
        sagging, membranes = seen & (graph.blur(dense.gaps.height_mm) < -SAG_MM), torch.zeros_like(seen)
        if sagging.any():
            surface = graph.blur(dense.surface, 2)
            curvature = dot(surface - graph.blur(surface, LEVEL_PASSES), graph.normals(surface)) / LEVEL_MM2
            level = seen & ~self._zones.rim & (graph.blur(curvature.abs()) < LEVEL_PER_MM)
            membranes = masks.sizeable(graph, masks.reached(graph, sagging, level), MIN_LEVEL_VERTICES)
        return membranes

    def _bridged(self, dense: DenseFit, facets: Facets, seen: Tensor) -> Tensor:
        graph, lengths = self._graph, facets.length_mm
        longer = lengths.kthvalue(round(0.9 * len(lengths))).values
        limit = (BRIDGE_FACTOR * lengths.median()).minimum(EVEN_MESH_FACTOR * longer).clamp(min=BRIDGE_MM)
        thin = seen & (lengths > BRIDGE_ASPECT * facets.width_mm) & (lengths > limit)
        if not thin.any():
            return thin
        # The sides of spikes, steps and grooves have long triangles too, but are steep or uneven.
        heights = dense.gaps.height_mm
        thin &= graph.blur(dense.gaps.agreement) > MIN_BRIDGE_AGREEMENT
        thin &= roughness(graph, heights, seen, 1) < BRIDGE_ROUGHNESS_MM
        thin &= ~graph.grow(self._upper_lip & (heights < -SAG_MM), 2)
        seeds = masks.sizeable(graph, thin, MIN_VERTICES)
        bridged = torch.zeros_like(seeds)
        for part in masks.components(graph, masks.reached(graph, seeds, lengths > BRIDGE_EDGE * limit)):
            # A sheet across an open mouth is what holds the fitted lips apart.
            if (part & self._zones.between_lips).sum() < ACROSS_MOUTH * part.sum():
                bridged |= part
        return bridged

    def _bend(self, surface_mm: Tensor, rings: int) -> Tensor:
        """Return the (V,) spread of the normals round each vertex, in radians."""
        mean = self._graph.blur(self._graph.normals(surface_mm), rings)
        return (1 - dot(mean, mean)).relu().sqrt()
