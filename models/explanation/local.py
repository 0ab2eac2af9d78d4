"""Finds the local changes that best account for a face's distance from controls.

The matched filter for a displacement whose evidence is a is t = aᵀ Λ x / √(aᵀ Λ a), with Λ
the controls' precision, and undoing the displacement takes t² off the face's squared distance xᵀ Λ x.
The strongest is undone, then the strongest that is left, and so on (Mallat and Zhang 1993).
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from models.mesh import farthest_points
from models.scoring.reading import compare
from models.scoring.scorer import Scorer
from models.template import Template

# Gaussian bumps: their SD in millimetres, and how many cover the left half and the midline.
BUMPS = ((11.0, 110), (17.0, 90), (26.0, 40))
# Along the normal, x, y and z. A shift across the face rests on a few landmarks, so it needs more evidence.
DIRECTION_WEIGHTS = (1.0, 0.85, 0.85, 1.0)
CHANGES_SOUGHT = 4
FIELDS_AT_ONCE = 40


@dataclass(frozen=True)
class LocalChange:
    displacement_mm: Tensor  # (V, 3), from what the rest of the face suggests, at the template's size
    t: float


class LocalSearch:
    """Keeps the filters of one scorer. Each is tried on the left, on the right and on both sides."""

    def __init__(self, template: Template, scorer: Scorer) -> None:
        points, probes, variation = template.vertices_mm, scorer.panel.probes, scorer.variation
        self._template, self._probes = template, probes
        normals = template.normals(points)
        self._directions = torch.cat(
            [normals[None], torch.eye(3).to(points)[:, None].expand(3, *points.shape)]
        )
        self._centres, self._widths = _bumps(template)
        self._weights = points.new_tensor(DIRECTION_WEIGHTS).repeat(len(self._centres))
        whole = torch.ones_like(template.mirror, dtype=torch.bool)
        discount = variation.discount(compare(template, probes, points, points, whole).read(points))
        batches = torch.arange(len(self._centres)).split(FIELDS_AT_ONCE // len(self._directions))
        self._changes = discount(
            torch.cat([probes.read(self._fields(b).flatten(0, 1), normals) for b in batches])
        )
        self._filters = variation.precision(self._changes)
        own = (self._filters * self._changes).sum(1)
        crossed = (self._filters * probes.mirrored(self._changes)).sum(1)
        # A sideways push on the midline cancels its own mirror image.
        self._gains = torch.stack([own, own, 2 * (own + crossed)]).clamp_min(1e-2).rsqrt()

    def __call__(self, evidence: Tensor) -> list[LocalChange]:
        found = []
        for _ in range(CHANGES_SOUGHT):
            left, right = torch.stack([evidence, self._probes.mirrored(evidence)]) @ self._filters.T
            t = torch.stack([left, right, left + right]) * self._gains
            side, index = divmod(int((t.abs() * self._weights).argmax()), t.shape[1])
            on_left, on_right = ((1, 0), (0, 1), (1, 1))[side]
            size = t[side, index] * self._gains[side, index]
            change = size * self._changes[index]
            evidence = evidence - on_left * change - on_right * self._probes.mirrored(change)
            bump, direction = divmod(index, len(self._directions))
            field = size * self._fields(torch.tensor([bump]))[0, direction]
            displacement = on_left * field + on_right * self._template.mirrored(field)
            found.append(LocalChange(displacement, float(t[side, index])))
        return found

    def _fields(self, bumps: Tensor) -> Tensor:
        """Return (B, 4, V, 3) displacements of 1 mm: along the normal, x, y and z."""
        points = self._template.vertices_mm
        reach = torch.cdist(points[self._centres[bumps]], points) / self._widths[bumps, None]
        # The floor keeps the far tails out of the denormal range, where arithmetic is very slow.
        return reach.square().clamp_max(40).mul(-0.5).exp()[:, None, :, None] * self._directions


local_search = lru_cache(maxsize=2)(LocalSearch)


def _bumps(template: Template) -> tuple[Tensor, Tensor]:
    """Return each bump's central vertex and width."""
    points = template.vertices_mm
    half = (points[:, 0] > -1e-3).nonzero()[:, 0]
    places = points[half].double().cpu().numpy()
    spread = half[farthest_points(places, places[:1] + 1e3, max(count for _, count in BUMPS))]
    widths = torch.cat([points.new_full([count], width) for width, count in BUMPS])
    return torch.cat([spread[:count] for _, count in BUMPS]), widths
