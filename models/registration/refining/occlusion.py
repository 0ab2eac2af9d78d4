"""Finds what covers the skin: hair and spikes.

They are told from a sign by texture, never by height alone. A prominent forehead is smooth and joins
the face smoothly; hair is rough, or ends in a step.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.graph import Graph
from models.geometry.template import Template
from models.geometry.vectors import dot
from models.registration.fitting.gaps import Gaps


@dataclass(frozen=True)
class Texture:
    passes: int  # Relief that this many passes of smoothing remove counts as roughness.
    limit_mm: float  # Its local RMS is lower than this on any skin.
    noise_factor: float  # On a noisy scan, the limit is this many times the skin's own roughness.


SPIKY, HAIRY = Texture(1, 0.25, 3.0), Texture(3, 0.19, 2.2)
CREASE_FACTOR = 6.0  # Eyelids, nostrils and lips differ from the template in fine relief too.
BROW_FACTOR = 2.0  # Eyebrows are hair that belongs to the face.
BROW_TOP_MM = 27.0  # Above the outer corners of the eyes.
MIN_HAIR = 0.006  # A smaller part of the template may be a wrinkle or a mole.
RAISED_MM = 1.3  # Beside hair, a surface this far above the skin that the fit expects is hair too.
MARGIN_RINGS, DOUBT_RINGS, RIM_RINGS = 2, 6, 2
FLOOD_RINGS = 70


@dataclass(frozen=True)
class Occlusion:
    covered: Tensor  # (V,), not skin
    doubtful: Tensor  # (V,), that and a border, which the fit must ignore to find where hair ends


class OcclusionDetector:
    def __init__(self, template: Template, graph: Graph) -> None:
        self._graph = graph
        vertices = template.vertices_mm
        creases = dot(vertices - graph.blur(vertices), graph.normals(vertices)).abs()
        self._crease_mm = CREASE_FACTOR * graph.blur(creases.square(), 6).sqrt()
        self._core = template.region("nose", "midface", "mouth")
        above_eyes = vertices[:, 1] - template.landmarks(vertices)[LANDMARKS.index("ex_l"), 1]
        self._hairline = (above_eyes > 0) & ~template.region("eye_r", "eye_l", "nose")
        self._brows = torch.where(above_eyes < BROW_TOP_MM, BROW_FACTOR, 1.0)
        self._skin = (self._crease_mm < self._crease_mm.median()) & ~self._hairline
        # Smoothing is one-sided at the rim, where a steep but smooth forehead would pass for rough.
        self._hairline &= ~graph.grow(graph.rim(), RIM_RINGS)

    def detect(self, found: Gaps) -> Occlusion:
        graph = self._graph
        roughness, limit = self._roughness(found, SPIKY)
        spikes = roughness > torch.hypot(limit, self._crease_mm)
        roughness, limit = self._roughness(found, HAIRY)
        hair = self._hairline & (roughness > limit * self._brows)
        hair &= hair.float().mean() >= MIN_HAIR
        if not (spikes | hair).any():
            return Occlusion(spikes, spikes)
        spikes, near_hair = graph.grow(spikes, MARGIN_RINGS), self._enclosed(graph.grow(hair, DOUBT_RINGS))
        hair |= near_hair & ~self._core & (graph.blur(found.height_mm) > RAISED_MM)
        covered = self._enclosed(spikes | graph.grow(hair))
        return Occlusion(covered, covered | near_hair)

    def _roughness(self, found: Gaps, texture: Texture) -> tuple[Tensor, Tensor]:
        """Return the (V,) roughness, and the limit for this scan."""
        graph, seen = self._graph, (found.miss < 1).float()
        sums, support = graph.blur(torch.stack([seen * found.height_mm, seen], 1), texture.passes).unbind(1)
        grain = seen * (found.height_mm - sums / support.clamp(min=1e-6))
        roughness = graph.blur(grain.square(), texture.passes).sqrt()
        return roughness, (texture.noise_factor * roughness[self._skin].median()).clamp(min=texture.limit_mm)

    def _enclosed(self, covered: Tensor) -> Tensor:
        """Add what the mask cuts off from the middle of the face, such as a smooth patch within hair."""
        passable, reached = (~covered).float(), (self._core & ~covered).float()
        for _ in range(FLOOD_RINGS):
            reached = torch.minimum(reached + self._graph.total(reached), passable)
        return reached == 0
