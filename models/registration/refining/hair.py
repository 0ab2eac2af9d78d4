"""Finds hair and beards, by their texture and never by height alone.

A prominent forehead or chin is smooth and joins the face smoothly. Hair is rough.
"""

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.graph import Graph
from models.geometry.template import Template
from models.registration.fitting.gaps import Gaps
from models.registration.refining import masks
from models.registration.refining.zones import Zones

PASSES = 3  # Relief that this many passes of smoothing remove counts as roughness.
HAIR_MM = 0.19  # Its local RMS is lower than this on any skin.
NOISE_FACTOR = 2.2  # On a noisy scan, the limit is this many times the skin's own roughness.
BROW_FACTOR = 2.0  # Eyebrows are hair that belongs to the face.
BROW_TOP_MM = 27.0  # Above the outer corners of the eyes.
MIN_HAIR = 0.006  # A smaller part of the template may be a wrinkle or a mole.
RAISED_MM = 1.3  # Beside hair, a surface this far above the skin that the fit expects is hair too.
DOUBT_RINGS = 6
BEARD_MM, BEARD_FACTOR = 0.15, 1.8
MIN_BEARD = 0.4  # The part of the chin that a beard makes rough, on both sides alike. Skin has under 0.15.
MIN_BEARD_ONCE_FOUND = 0.25
BEARD_GAP_RINGS, BEARD_MARGIN_RINGS = 4, 2


def roughness(graph: Graph, found: Gaps, seen: Tensor, passes: int) -> Tensor:
    """Return the (V,) local RMS of the relief that smoothing removes, from the `seen` vertices."""
    weights = seen.float()
    sums, support = graph.blur(torch.stack([weights * found.height_mm, weights], 1), passes).unbind(1)
    grain = weights * (found.height_mm - sums / support.clamp(min=1e-6))
    return graph.blur(grain.square(), passes).sqrt()


class HairDetector:
    def __init__(self, template: Template, graph: Graph, zones: Zones) -> None:
        self._graph, self._zones, self._mirror = graph, zones, template.mirror
        vertices = template.vertices_mm
        above_eyes = vertices[:, 1] - template.landmarks(vertices)[LANDMARKS.index("ex_l"), 1]
        self._brows = torch.where(above_eyes < BROW_TOP_MM, BROW_FACTOR, 1.0)
        # Smoothing is one-sided at the rim, where a steep but smooth forehead would pass for rough.
        self._scalp = zones.scalp & ~zones.rim
        self._chin = zones.place("chin") & ~zones.muzzle & ~zones.rim
        self._whiskers = zones.jaw & ~graph.grow(zones.openings)
        self._bare = zones.place("right cheek", "left cheek") & ~zones.jaw & ~zones.scalp

    def detect(self, found: Gaps, seen: Tensor, bearded: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Return (V,) masks of hair, a beard, and a border that the fit must ignore to find hair's edge."""
        rough = roughness(self._graph, found, seen, PASSES)
        noise, bare_noise = rough[self._zones.plain].median(), rough[self._bare].median()
        hair, border = self._hair(found, rough > (NOISE_FACTOR * noise).clamp(min=HAIR_MM) * self._brows)
        return (
            hair,
            self._beard(rough > (BEARD_FACTOR * bare_noise).clamp(min=BEARD_MM), seen, bearded),
            border,
        )

    def _hair(self, found: Gaps, rough: Tensor) -> tuple[Tensor, Tensor]:
        graph, hair = self._graph, self._scalp & rough
        if hair.float().mean() < MIN_HAIR:
            return torch.zeros_like(hair), torch.zeros_like(hair)
        border = masks.filled(graph, graph.grow(hair, DOUBT_RINGS))
        hair |= border & ~self._zones.core & (graph.blur(found.height_mm) > RAISED_MM)
        return masks.filled(graph, graph.grow(hair)), border

    def _beard(self, rough: Tensor, seen: Tensor, bearded: bool) -> Tensor:
        graph, chin = self._graph, self._chin & seen & seen[self._mirror]
        share = (chin & rough & rough[self._mirror]).sum() / chin.sum().clamp(min=self._chin.sum() // 2)
        if share < (MIN_BEARD_ONCE_FOUND if bearded else MIN_BEARD):
            return torch.zeros_like(rough)
        whiskers = masks.closed(graph, (rough | self._chin & ~seen) & self._whiskers, BEARD_GAP_RINGS)
        whiskers = masks.reached(graph, self._chin, whiskers)
        return masks.filled(graph, graph.grow(whiskers, BEARD_MARGIN_RINGS) & ~self._zones.place("nose"))
