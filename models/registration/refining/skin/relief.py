"""Sorts sharp relief into skin and what lies on it.

Nothing that lies on the skin can make it sink, so a groove is the patient's own. So is a swelling that
rises without a step. A foreign object ends in a step, or runs across the cheek as a tube does.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.geometry.graph import Graph
from models.geometry.template import Template
from models.registration.refining.skin import masks
from models.registration.refining.skin.texture import OFF_MM, has_step, roughness
from models.registration.refining.skin.zones import Zones

SHARP_MM = 0.25  # Skin's finest relief has a lower local RMS.
NOISE_FACTOR = 3.0  # On a noisy scan, the limit is this many times the skin's own roughness.
CREASE_FACTOR = 6.0  # Eyelids, nostrils and lips differ from the template in fine relief too.
MARGIN_RINGS = 2
SUNK_RATIO = 2.0  # A groove's volume below the fit, over that above it.
# A swelling on the cheek is shorter than a tube, or else less than twice as long as it is wide.
TUBE_MM, TUBE_ASPECT, TUBE_VERTICES = 22.0, 2.0, 12
TUBE_WIDTH_MM = 17.0  # Tape spreads one to 14 mm. What a fit leaves of a lopsided jaw is wider.
PREMAXILLA_RINGS = 4  # Half the width of what stands between two clefts.
# The line between closed lips lies within 0.7 mm of the fit. Parted or filled-in lips may not.
FIRST_KNOB_MM, KNOB_MM, KNOB_IN_DOUBT_MM, KNOB_VERTICES = 2.0, 3.5, 4.5, 6
KNOB_IN_BEARD_MM = 8.0  # Nothing holds the fitted lips in place there.
DEEP_CLEFT_MM = 6.0  # A pacifier draws the fit out, but leaves no lip this far behind.


@dataclass(frozen=True)
class Relief:
    """(V,) masks."""

    foreign: Tensor
    own: Tensor  # Skin that is too odd for the fit to follow.


class ReliefSorter:
    def __init__(self, template: Template, graph: Graph, zones: Zones) -> None:
        self._graph, self._zones, self._points = graph, zones, template.vertices_mm
        self._cheeks = zones.place("right cheek", "left cheek")

    def sort(self, heights: Tensor, seen: Tensor, explained: Tensor, clefts: Tensor) -> Relief:
        """Sort what the `seen` vertices show. Relief that is `explained` starts nothing."""
        graph = self._graph
        rough = self._sharp(heights, seen) & ~explained
        sharp = rough & ~self._zones.near_openings
        foreign, own = torch.zeros_like(sharp), torch.zeros_like(sharp)
        if not (sharp | clefts).any():
            return Relief(foreign, own)
        lip = masks.closed(graph, clefts, PREMAXILLA_RINGS)
        rough &= ~graph.grow(lip, MARGIN_RINGS)
        # The lips and eyelids are too creased to start anything, but what lies beside them may go on there.
        raised = masks.reached(graph, sharp & rough, rough | (heights > OFF_MM))
        for part in masks.components(graph, graph.grow(raised, MARGIN_RINGS)):
            if self._is_skin(part, heights):
                own |= part & ~self._zones.openings
            else:
                foreign |= part
        own |= lip | masks.fringing(graph, foreign & ~lip, lip)
        foreign = masks.filled(graph, foreign & ~own) & ~lip
        return Relief(foreign, own & ~foreign)

    def is_mouthful(
        self, heights: Tensor, in_doubt: Tensor, beard: Tensor, clefts: Tensor, first: bool
    ) -> bool:
        """Whether something stands out of the mouth.

        It draws the `first` fit's lips onto itself, and shows its height once the fit has let go of it.
        """
        limit = torch.where(in_doubt, KNOB_IN_DOUBT_MM, FIRST_KNOB_MM if first else KNOB_MM)
        limit = torch.where(beard.any(), KNOB_IN_BEARD_MM, limit)
        knob, deep = self._zones.between_lips & (heights > limit), clefts & (heights < -DEEP_CLEFT_MM)
        return bool((knob.sum() >= KNOB_VERTICES) & (deep.sum() < KNOB_VERTICES))

    def _sharp(self, heights: Tensor, seen: Tensor) -> Tensor:
        rough = roughness(self._graph, heights, seen, 1)
        limit = (NOISE_FACTOR * rough[self._zones.plain].median()).clamp(min=SHARP_MM)
        return (rough > torch.hypot(limit, CREASE_FACTOR * self._zones.crease_mm)) | self._tubes(heights)

    def _is_skin(self, part: Tensor, heights: Tensor) -> bool:
        inside = heights[part]
        if (-inside - OFF_MM).relu().sum() > SUNK_RATIO * (inside - OFF_MM).relu().sum():
            return True
        return not (has_step(self._graph, heights, part) or self._tubes(heights * part).any())

    def _tubes(self, heights: Tensor) -> Tensor:
        """Tape smooths a tube's sides, but not its length."""
        tubes = torch.zeros_like(self._cheeks)
        for part in masks.components(self._graph, self._cheeks & (heights > OFF_MM), TUBE_VERTICES):
            # An even strip of length l has variance l^2 / 12.
            _, width, length = (12 * torch.linalg.eigvalsh(self._points[part].T.cov())).relu().sqrt()
            tubes |= part & (length > TUBE_MM) & (length > TUBE_ASPECT * width) & (width < TUBE_WIDTH_MM)
        return tubes
