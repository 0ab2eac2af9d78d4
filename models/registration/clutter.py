"""Finds what covers the skin: hair and spikes.

They are told from a sign by texture, never by height. A prominent forehead is smooth and joins the
face smoothly; hair is rough, or ends in a step.
"""

import torch
from torch import Tensor

from models.registration.gaps import Gaps
from models.registration.graph import Graph
from models.registration.surface import dot
from models.template import Template

ROUGH_MM = 0.25  # Local RMS of the finest relief, above that of any skin.
NOISE_FACTOR = 3.0  # On a noisy scan, hair must be this much rougher than its skin.
CREASE_FACTOR = 6.0  # Eyelids, nostrils and lips differ from the template in fine relief too.
STEEP_COSINE = 0.35  # The side of a spike.
MARGIN_RINGS = 2
FLOOD_RINGS = 70


class Inspector:
    def __init__(self, template: Template, graph: Graph) -> None:
        self._graph = graph
        vertices = template.vertices_mm
        creases = dot(vertices - graph.blur(vertices), graph.normals(vertices)).abs()
        self._allowance_mm = CREASE_FACTOR * graph.blur(creases.square(), 6).sqrt()
        self._core = template.region("nose", "midface", "mouth")
        self._skin = self._allowance_mm < self._allowance_mm.median()

    def roughness(self, found: Gaps) -> Tensor:
        graph, seen = self._graph, (found.miss < 1).float()
        sums, support = graph.blur(torch.stack([seen * found.height_mm, seen], 1)).unbind(1)
        grain = seen * (found.height_mm - sums / support.clamp(min=1e-6))
        return graph.blur(grain.square()).sqrt()

    def clutter(self, found: Gaps) -> Tensor:
        """Return the (V,) mask of vertices where the scan is not skin."""
        graph, roughness = self._graph, self.roughness(found)
        limit = (NOISE_FACTOR * roughness[self._skin].median()).clamp(min=ROUGH_MM)
        rough = roughness > torch.hypot(limit, self._allowance_mm)
        if not rough.any():
            return rough
        covered = graph.grow(rough, MARGIN_RINGS)
        return ~self._reached(~covered)

    def _reached(self, skin: Tensor) -> Tensor:
        """Return the skin that joins the middle of the face. A smooth patch inside hair does not."""
        passable, reached = skin.float(), (self._core & skin).float()
        for _ in range(FLOOD_RINGS):
            reached = torch.minimum(reached + self._graph.total(reached), passable)
        return reached > 0
