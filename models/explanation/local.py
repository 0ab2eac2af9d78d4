"""Finds the local changes that best account for a face's distance from controls.

The matched filter for a displacement whose evidence is a is t = aᵀ Λ x / √(aᵀ Λ a), with Λ the controls'
precision. A change of s SDs makes the face exp(s t − s² / 2) times likelier, and that factor, averaged over
sizes worth a clinician's notice, gives each bump's probability. The likeliest is undone, then the likeliest
in what is left, and so on (matching pursuit).
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import one_hot, softplus

from models.anatomy import LANDMARKS, REGIONS
from models.geometry.bumps import bump_directions, bump_fields
from models.geometry.mesh import farthest_points
from models.geometry.template import Template
from models.scoring.reading import template_reading
from models.scoring.scorer import Scorer

# Gaussian bumps: their SDs in millimetres along x, y and z, and how many cover the left half and the midline.
# The last are bands, as a brow or a jaw is wider than it is tall.
BUMPS = (((11, 11, 11), 110), ((17, 17, 17), 90), ((26, 26, 26), 40), ((22, 13, 40), 30), ((40, 20, 60), 12))
# The profile's features get a bump of each shape, and the rest are spread evenly.
PROFILE = ("g", "prn", "sn", "pg")
# A feature changes as a whole more often than a patch at its edge does.
PROFILE_ODDS = 5.0
# Along the normal, x, y and z. A shift across the face rests on a few landmarks, so it needs more evidence.
DIRECTION_ODDS = (1.0, 0.15, 0.15, 1.0)
# Every face has oddities of a millimetre or two, which must not hide a large change in a variable feature.
SIZES_MM = (4.5, 7.0, 10.0)
# The prior odds of each change in turn: a face has one more often than two.
CHANGE_ODDS = (1.0, 0.3, 0.1)
FIELDS_AT_ONCE = 40


@dataclass(frozen=True)
class LocalChange:
    """One change from what the rest of the face suggests, at the template's size."""

    displacement_mm: Tensor  # (V, 3), of the likeliest bump
    evidence: Tensor  # (), log(1 + the odds that there is such a change at all)
    places: Tensor  # (R,), the probability that it lies in each of REGIONS
    moves_mm: Tensor  # (R, 3), its crest's move there (out, aside, up), times that probability


class LocalSearch:
    """Keeps the J filters of one scorer. Each is tried on the left, on the right and on both sides."""

    def __init__(self, template: Template, scorer: Scorer) -> None:
        points, probes, variation = template.vertices_mm, scorer.panel.probes, scorer.variation
        self._template, self._probes = template, probes
        normals = template.normals(points)
        self._directions = bump_directions(template)
        self._centres, self._widths, bump_odds = _bumps(template)
        discount = variation.discount(template_reading(template, probes))
        batches = torch.arange(len(self._centres)).split(FIELDS_AT_ONCE // len(self._directions))
        self._changes = discount(
            torch.cat([probes.read(self._fields(b).flatten(0, 1), normals) for b in batches])
        )
        self._filters = variation.precision(self._changes)
        own = (self._filters * self._changes).sum(1)
        crossed = (self._filters * probes.mirrored(self._changes)).sum(1)
        # A sideways push on the midline cancels its own mirror image.
        self._gains = torch.stack([own, own, 2 * (own + crossed)]).clamp_min(1e-2).rsqrt().flatten()
        self._mm_per_t = self._gains * self._crests().flatten()
        self._moves = self._unit_moves(normals).repeat(3, 1)
        left = self._centres.repeat_interleave(len(self._directions))
        right = template.mirror[left]
        self._sites = torch.stack([torch.cat([left, right, left]), torch.cat([left, right, right])])
        self._places = one_hot(template.regions[self._sites], len(REGIONS)).float().mean(0)
        # Each part of the face is as likely as any other, whatever its area. A pair counts as one part.
        parts = points.new_tensor([0.5 if name.endswith(("_l", "_r")) else 1.0 for name in REGIONS])
        odds = bump_odds.outer(points.new_tensor(DIRECTION_ODDS)).flatten().repeat(3)
        self._priors = odds * (self._places @ (parts / parts.sum() / (odds @ self._places)))

    def __call__(self, evidence: Tensor, assessed: Tensor) -> list[LocalChange]:
        found, log_priors = [], (self._priors * assessed[self._sites].all(0)).log()
        sizes = evidence.new_tensor(SIZES_MM)[:, None] / self._mm_per_t
        for change_odds in CHANGE_ODDS:
            left, right = torch.stack([evidence, self._probes.mirrored(evidence)]) @ self._filters.T
            t = torch.cat([left, right, left + right]) * self._gains
            factors = (sizes * t.abs() - sizes**2 / 2).logsumexp(0) - sizes.new_tensor(2 * len(sizes)).log()
            # The floor keeps the probabilities out of the denormal range, where arithmetic is very slow.
            odds = factors + log_priors + math.log(change_odds)
            likely = torch.threshold(odds - odds.max(), -40, -torch.inf).softmax(0)
            best = int(likely.argmax())
            side, index = divmod(best, len(self._changes))
            on_left, on_right = ((1, 0), (0, 1), (1, 1))[side]
            size = t[best] * self._gains[best]
            change = size * self._changes[index]
            evidence = evidence - on_left * change - on_right * self._probes.mirrored(change)
            bump, direction = divmod(index, len(self._directions))
            field = size * self._fields(torch.tensor([bump]))[0, direction]
            displacement = on_left * field + on_right * self._template.mirrored(field)
            moves = self._places.T @ ((likely * t * self._mm_per_t)[:, None] * self._moves)
            found.append(LocalChange(displacement, softplus(odds.logsumexp(0)), likely @ self._places, moves))
        return found

    def _fields(self, bumps: Tensor) -> Tensor:
        """Return (B, 4, V, 3) displacements of 1 mm: along the normal, x, y and z."""
        return bump_fields(self._template, self._centres[bumps], self._widths[bumps, None])

    def _crests(self) -> Tensor:
        """Return the (3, B, 4) height of each bump. Near the midline it adds to its mirror image."""
        reach = self._template.vertices_mm[self._centres, 0] / self._widths[:, 0]
        at_midline = reach.square().mul(-0.5).exp()
        crests = at_midline.new_ones(3, len(at_midline), len(self._directions))
        crests[2, :, [0, 2, 3]] = torch.maximum(1 + at_midline**4, 2 * at_midline)[:, None]
        return crests

    def _unit_moves(self, normals: Tensor) -> Tensor:
        """Return (J, 3): how far each bump's crest moves out, away from the midline, and up."""
        directions, normals = self._directions[:, self._centres].transpose(0, 1), normals[self._centres, None]
        out = (directions * normals).sum(-1, keepdim=True)
        return torch.cat([out, (directions - out * normals)[..., :2]], -1).flatten(0, 1)


local_search = lru_cache(maxsize=2)(LocalSearch)


def _bumps(template: Template) -> tuple[Tensor, Tensor, Tensor]:
    """Return each bump's central vertex, three widths and prior odds."""
    points = template.vertices_mm
    half = (points[:, 0] > -1e-3).nonzero()[:, 0]
    features = template.landmarks(points)[[LANDMARKS.index(name) for name in PROFILE]]
    profile = half[torch.cdist(features, points[half]).argmin(1)]
    places, taken = (points[each].double().cpu().numpy() for each in (half, profile))
    spread = torch.cat([profile, half[farthest_points(places, taken, max(count for _, count in BUMPS))]])
    widths = torch.cat([points.new_tensor(shape).expand(count, 3) for shape, count in BUMPS])
    ranks = torch.cat([torch.arange(count, device=points.device) for _, count in BUMPS])
    return spread[ranks], widths, torch.where(ranks < len(PROFILE), PROFILE_ODDS, 1.0)
