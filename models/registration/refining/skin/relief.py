"""Sorts sharp relief into skin and what lies on it.

Nothing that lies on the skin can make it sink, so a groove is the patient's own. So is a swelling that
rises without a step. A foreign object ends in a step, or runs across the cheek as a tube does.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.graph import Graph
from models.geometry.template import Template
from models.registration.fitting.gaps import Gaps
from models.registration.refining.skin import masks
from models.registration.refining.skin.texture import OFF_MM, has_step, roughness
from models.registration.refining.skin.zones import Zones

SHARP_MM = 0.25  # Skin's finest relief has a lower local RMS.
NOISE_FACTOR = 3.0  # On a noisy scan, the limit is this many times the skin's own roughness.
CREASE_FACTOR = 6.0  # Eyelids, nostrils and lips differ from the template in fine relief too.
MARGIN_RINGS = 2
SUNK_RATIO = 2.0  # A groove's volume below the fit, over that above it.
TUBE_MM, TUBE_VERTICES = (
    22.0,
    12,
)  # A swelling on the cheek is shorter, or else less than twice as long as it is wide.
CLEFT_DEPTH_MM = 2.5  # A philtrum lies within 1.5 mm of the fit.
DEEP_CLEFT_MM = 6.0  # A pacifier draws the fit out, but leaves no lip this far behind.
PREMAXILLA_RINGS = 4
TUFT_MM = 3.0  # The partings of a moustache are this much deeper.
CLEFT_VERTICES, CLEFT_LENGTH_MM = 5, 5.0
FLANK_MM, ROW_MM = (
    17.0,
    1.6,
)  # A cleft has lip within this distance on each side, in a row of this half-height.
# The line between closed lips lies within 0.7 mm of the fit. Parted lips or a moustache may not.
FIRST_KNOB_MM, KNOB_MM, KNOB_IN_DOUBT_MM, KNOB_VERTICES = 2.0, 3.5, 4.5, 6


@dataclass(frozen=True)
class Relief:
    """(V,) masks."""

    foreign: Tensor
    own: Tensor  # Skin that is too odd for the fit to follow.
    cleft: Tensor  # The part of that which is a groove across the upper lip.


class ReliefSorter:
    def __init__(self, template: Template, graph: Graph, zones: Zones) -> None:
        self._graph, self._zones, self._points = graph, zones, template.vertices_mm
        points = template.vertices_mm
        self._upper_lip, self._cheeks = zones.place("upper lip"), zones.place("right cheek", "left cheek")
        half_width = template.landmarks(points)[LANDMARKS.index("ac_l"), 0]
        self._philtrum = self._upper_lip & ~zones.near_openings & (points[:, 0].abs() < half_width)
        self._rows = graph.grow(self._upper_lip, 3).nonzero()[:, 0]
        across, up, _ = (points[self._rows] - points[self._rows, None]).unbind(2)
        beside = (up.abs() < ROW_MM) & (across.abs() < FLANK_MM)
        self._flanks = torch.stack([beside & (across > 0), beside & (across < 0)])

    def sort(self, found: Gaps, seen: Tensor, explained: Tensor, beard: Tensor, mouthful: bool) -> Relief:
        """Sort what the `seen` vertices show. Relief that is `explained` starts nothing."""
        graph, heights = self._graph, torch.where(seen, found.height_mm, 0)
        rough = roughness(graph, heights, seen, 1)
        limit = (NOISE_FACTOR * rough[self._zones.plain].median()).clamp(min=SHARP_MM)
        sharp = (rough > torch.hypot(limit, CREASE_FACTOR * self._zones.crease_mm)) | self._tubes(heights)
        cleft = self._cleft(heights, seen, CLEFT_DEPTH_MM + TUFT_MM * beard)
        # What stands between two clefts is the premaxilla, however far it juts.
        own = masks.closed(graph, cleft, PREMAXILLA_RINGS) if cleft.any() else cleft.clone()
        foreign = torch.zeros_like(sharp)
        sharp &= ~explained & ~self._zones.near_openings
        if mouthful and (cleft & (heights < -DEEP_CLEFT_MM)).sum() < CLEFT_VERTICES:
            foreign, own, cleft = self._zones.muzzle.clone(), torch.zeros_like(own), torch.zeros_like(own)
        if not sharp.any():
            return Relief(foreign, own, cleft)
        sharp &= ~graph.grow(own, MARGIN_RINGS)
        lip = own.clone()
        raised = masks.reached(graph, sharp, sharp | (heights > OFF_MM))
        for part in masks.components(graph, graph.grow(raised, MARGIN_RINGS)):
            if self._is_skin(part, heights):
                own |= part & ~self._zones.openings
            else:
                foreign |= part
        own |= masks.fringing(graph, foreign & ~lip, lip)
        foreign = masks.filled(graph, foreign & ~own) & ~lip
        return Relief(foreign, own & ~foreign, cleft)

    def _cleft(self, heights: Tensor, seen: Tensor, depth_mm: Tensor) -> Tensor:
        cleft, sunk = torch.zeros_like(self._upper_lip), self._upper_lip & (heights < OFF_MM - depth_mm)
        if not sunk.any():
            return cleft
        rims = torch.where(self._flanks & seen[self._rows], heights[self._rows], -torch.inf).amax(2).amin(0)
        sunk[self._rows] &= (heights + depth_mm)[self._rows] < rims
        for part in masks.components(self._graph, sunk, CLEFT_VERTICES):
            levels = self._points[part, 1]
            if (part & self._philtrum).sum() > 1 and levels.max() - levels.min() > CLEFT_LENGTH_MM:
                cleft |= self._graph.grow(part)
        return cleft

    def is_mouthful(self, found: Gaps, seen: Tensor, explained: Tensor, first: bool) -> bool:
        """Whether something stands out of the mouth.

        It draws the `first` fit's lips onto itself, and shows its height once the fit has let go of it.
        """
        is_parted = (found.miss[self._zones.between_lips] > 1).any()
        limit = torch.where(explained | is_parted, KNOB_IN_DOUBT_MM, FIRST_KNOB_MM if first else KNOB_MM)
        return bool((self._zones.between_lips & seen & (found.height_mm > limit)).sum() >= KNOB_VERTICES)

    def _is_skin(self, part: Tensor, heights: Tensor) -> bool:
        graph, inside = self._graph, heights[part]
        if (-inside - OFF_MM).relu().sum() > SUNK_RATIO * (inside - OFF_MM).relu().sum():
            return True
        return not (has_step(graph, heights, part) or self._tubes(heights * part).any())

    def _tubes(self, heights: Tensor) -> Tensor:
        """Tape smooths a tube's sides, but not its length."""
        tubes = torch.zeros_like(self._cheeks)
        for part in masks.components(self._graph, self._cheeks & (heights > OFF_MM), TUBE_VERTICES):
            _, width, length = (12 * torch.linalg.eigvalsh(self._points[part].T.cov())).relu().sqrt()
            tubes |= part & (length > TUBE_MM) & (length > 2 * width)
        return tubes
