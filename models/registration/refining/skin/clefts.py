"""Finds a groove across the upper lip: skin that lies below the lip on both its sides, row after row."""

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.graph import Graph
from models.geometry.template import Template
from models.registration.refining.skin import masks
from models.registration.refining.skin.texture import OFF_MM
from models.registration.refining.skin.zones import Zones

DEPTH_MM = 2.5  # A philtrum lies within 1.5 mm of the fit.
TUFT_MM = 3.0  # The partings of a moustache are this much deeper.
MIN_VERTICES, MIN_LENGTH_MM = 5, 5.0  # Less is a pit, or the line between the lips.
FLANK_MM = 17.0  # The middle of the widest cleft has lip within this distance on each side.
ROW_MM = 1.6  # Half the height of a row of vertices.
MIDLINE_MM = 2.5
ONE_SIDED = 3.0  # The ratio of a unilateral cleft's vertices on its own side to those on the other.


class CleftDetector:
    def __init__(self, template: Template, graph: Graph, zones: Zones) -> None:
        self._graph, self._points, self._lip = graph, template.vertices_mm, zones.place("upper lip")
        half_width = template.landmarks(self._points)[LANDMARKS.index("ac_l"), 0]
        self._under_nose = self._lip & ~zones.near_openings & (self._points[:, 0].abs() < half_width)
        self._near = graph.grow(self._lip, 3).nonzero()[:, 0]
        across, up, _ = (self._points[self._near] - self._points[self._near, None]).unbind(2)
        beside = (up.abs() < ROW_MM) & (across.abs() < FLANK_MM)
        self._flanks = torch.stack([beside & (across > 0), beside & (across < 0)])

    def detect(self, heights: Tensor, seen: Tensor, beard: Tensor) -> Tensor:
        """Return the (V,) mask of the grooves and their brinks."""
        lifted, near = heights + DEPTH_MM + TUFT_MM * beard, self._near
        clefts, sunk = torch.zeros_like(seen), self._lip & seen & (lifted < OFF_MM)
        if not sunk.any():
            return clefts
        banks = torch.where(self._flanks & seen[near], heights[near], -torch.inf).amax(2).amin(0)
        sunk[near] &= lifted[near] < banks
        # A scanner often sees a cleft's walls, but not its floor.
        for part in masks.components(self._graph, sunk | (self._under_nose & ~seen), MIN_VERTICES):
            levels = self._points[part, 1]
            if (part & sunk & self._under_nose).sum() > 1 and levels.max() - levels.min() > MIN_LENGTH_MM:
                clefts |= self._graph.grow(part)
        return clefts


def cleft_places(clefts: Tensor, graph: Graph, template: Template) -> tuple[str, ...]:
    """A groove in the midline is on both sides."""
    sides = set()
    for part in masks.components(graph, clefts):
        left, right = (int((side * template.vertices_mm[part, 0] > MIDLINE_MM).sum()) for side in (1, -1))
        sides |= (
            {"left"}
            if left > ONE_SIDED * right
            else {"right"}
            if right > ONE_SIDED * left
            else {"left", "right"}
        )
    return tuple(f"{side} upper lip" for side in sorted(sides))
