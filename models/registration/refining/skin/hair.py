"""Finds hair and beards, by their texture and never by height alone.

A prominent forehead or chin is smooth and joins the face smoothly. Hair is rough.
"""

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.graph import Graph
from models.geometry.template import Template
from models.registration.refining.skin import masks
from models.registration.refining.skin.texture import OFF_MM, has_step
from models.registration.refining.skin.zones import Zones

PASSES = 3  # Relief that this many passes of smoothing remove counts as roughness.
HAIR_MM = 0.19  # Its local RMS is lower than this on any skin.
NOISE_FACTOR = 2.2  # On a noisy scan, the limit is this many times the skin's own roughness.
BROW_FACTOR = 2.0  # Eyebrows are hair that belongs to the face.
BROW_TOP_MM = 27.0  # Above the outer corners of the eyes.
MIN_HAIR = 0.006  # A smaller part of the template may be a wrinkle or a mole.
RIDGE_MM = 32.0  # What is narrower than this, and has no step, is a metopic ridge or a swelling.
DOUBT_RINGS = 6

# Each is a roughness that skin stays under, and the same as a multiple of the bare cheeks' roughness.
BEARD, MOUSTACHE, BEARD_EDGE = (0.15, 1.8), (0.14, 1.8), (0.115, 1.45)
MIN_BEARD = 0.4  # The part of the chin that a beard makes rough, on both sides alike. Skin has under 0.15.
MIN_EDGE = 0.2  # The part of the jaw's sides that the edge of a smoothly scanned beard makes rough.
BEARD_GAP_RINGS, BEARD_MARGIN_RINGS = 4, 2
SUNK_MM = 10.0


class HairDetector:
    def __init__(self, template: Template, graph: Graph, zones: Zones) -> None:
        self._graph, self._zones, self._across = graph, zones, template.vertices_mm[:, 0]
        vertices = template.vertices_mm
        above_eyes = vertices[:, 1] - template.landmarks(vertices)[LANDMARKS.index("ex_l"), 1]
        self._brows = torch.where(above_eyes < BROW_TOP_MM, BROW_FACTOR, 1.0)
        # Smoothing is one-sided at the rim, where a steep but smooth forehead would pass for rough.
        self._scalp = zones.scalp & ~zones.rim

    def detect(self, heights: Tensor, roughness: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (V,) mask of hair, and of a border that the fit must ignore to find its edge."""
        graph, limit = self._graph, (NOISE_FACTOR * roughness[self._zones.plain].median()).clamp(min=HAIR_MM)
        hair = self._scalp & (roughness > limit * self._brows)
        if hair.float().mean() >= MIN_HAIR:
            for part in masks.components(graph, graph.grow(hair)):
                width = self._across[part].max() - self._across[part].min()
                if width < RIDGE_MM and heights[part].max() > OFF_MM and not has_step(graph, heights, part):
                    hair &= ~part
        if hair.float().mean() < MIN_HAIR:
            return torch.zeros_like(hair), torch.zeros_like(hair)
        border = masks.filled(graph, graph.grow(hair, DOUBT_RINGS))
        hair |= border & ~self._zones.core & (graph.blur(heights) > OFF_MM)
        return masks.filled(graph, graph.grow(hair)), border


class BeardDetector:
    def __init__(self, template: Template, graph: Graph, zones: Zones) -> None:
        self._graph, self._zones, self._mirror = graph, zones, template.mirror
        cheeks, jaw = zones.place("right cheek", "left cheek"), zones.jaw & ~zones.muzzle & ~zones.rim
        self._chin, self._sides = jaw & zones.place("chin"), jaw & cheeks
        self._moustache = zones.place("upper lip") & ~zones.near_openings
        self._bare = cheeks & ~zones.jaw & ~zones.scalp
        self._whiskers = zones.jaw & ~graph.grow(zones.openings)

    def detect(self, heights: Tensor, roughness: Tensor, seen: Tensor, released: bool) -> Tensor:
        """Return the (V,) mask. Once the fit has `released` a beard, that stands above it."""
        # A chin that lies far behind the fit is a small jaw, which the fit could not follow.
        if self._share(heights < -SUNK_MM, self._chin, seen) > MIN_BEARD:
            return torch.zeros_like(seen)
        graph, noise = self._graph, roughness[self._bare].median()
        beard, moustache, edge = (
            roughness > (factor * noise).clamp(min=least) for least, factor in (BEARD, MOUSTACHE, BEARD_EDGE)
        )
        if released:
            beard |= seen & (heights > OFF_MM)
        if self._share(beard, self._chin, seen) > MIN_BEARD:
            whiskers = masks.closed(graph, (beard | self._chin & ~seen) & self._whiskers, BEARD_GAP_RINGS)
            whiskers = graph.grow(masks.reached(graph, self._chin, whiskers), BEARD_MARGIN_RINGS)
            return masks.filled(graph, whiskers & ~self._zones.place("nose"))
        is_outlined = self._share(edge, self._sides, seen) > MIN_EDGE
        return self._zones.jaw & is_outlined & (self._share(moustache, self._moustache, seen) > MIN_BEARD)

    def _share(self, rough: Tensor, zone: Tensor, seen: Tensor) -> Tensor:
        """Return the part of a zone that is rough on both sides. Up to half of it may be unseen."""
        both = zone & seen & seen[self._mirror]
        return (both & rough & rough[self._mirror]).sum() / both.sum().maximum(zone.sum() // 2)
