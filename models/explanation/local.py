"""Finds the local changes that best account for a face's distance from controls.

The matched filter for a displacement whose evidence is a is t = aᵀ Λ x / √(aᵀ Λ a), with Λ the controls'
precision. A change of s SDs makes the face exp(s t − s² / 2) times likelier, and that factor, averaged over
sizes worth a clinician's notice, gives each bump's probability. The likeliest is undone, then the likeliest
in what is left, and so on (matching pursuit).
"""

import math
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from models.anatomy import REGIONS
from models.geometry.bumps import bump_directions, bump_heights
from models.geometry.template import Template
from models.scoring.bump_bank import Bumps, bump_bank
from models.scoring.reading import template_reading
from models.scoring.scorer import Scorer

# Along the normal, x, y and z. A shift across the face rests on a few landmarks, so it needs more evidence.
DIRECTION_ODDS = (1.0, 0.15, 0.15, 1.0)
# Every face has oddities of a millimetre or two, which must not hide a large change in a variable feature.
SIZES_MM = (3.0, 5.0, 8.0)
# The prior odds of each change in turn: a face has one more often than two.
CHANGE_ODDS = (1.0, 0.3, 0.1)
# Where there is no change, the likeliest lies where one is hardest to rule out: on the chin. So a change
# fades out between these probabilities.
UNLIKELY, LIKELY = 0.1, 0.6
# Healthy chins differ between populations by more than the controls of any one do.
CHIN_ODDS = 0.3
# So many of the likeliest bumps hold nearly all the probability of a change that is there.
BUMPS_AVERAGED = 24


class LocalSearch:
    """Keeps the J filters of one scorer. Each is tried on the left, on the right and on both sides."""

    def __init__(self, template: Template, scorer: Scorer) -> None:
        points, probes, bank = template.vertices_mm, scorer.panel.probes, bump_bank(template)
        self._template, self._probes, self._directions = template, probes, bump_directions(template)
        centres, widths = torch.cat([b.centres for b in bank]), torch.cat([b.widths_mm for b in bank])
        self._heights = bump_heights(points, points[centres], widths)
        odds = torch.cat([_odds(family) for family in bank])
        self._bump, self._direction = odds.nonzero().T
        discount = scorer.variation.discount(template_reading(template, probes))
        # A bump at a time: the whole bank's fields take longer to allocate than to compute.
        read = [
            probes.read(heights[:, None] * self._directions[tried > 0], self._directions[0])
            for heights, tried in zip(self._heights, odds, strict=True)
        ]
        self._changes = discount(torch.cat(read))
        self._filters = scorer.variation.precision(self._changes)
        own = (self._filters * self._changes).sum(1)
        crossed = (self._filters * probes.mirrored(self._changes)).sum(1)
        # A sideways push on the midline cancels its own mirror image.
        self._gains = torch.stack([own, own, 2 * (own + crossed)]).clamp_min(1e-2).rsqrt().flatten()
        self._sizes = points.new_tensor(SIZES_MM)[:, None] / (self._gains * self._crests())
        left = centres[self._bump]
        right = template.mirror[left]
        self._sites = torch.stack([torch.cat([left, right, left]), torch.cat([left, right, right])])
        self._priors = _evened(odds[odds > 0].repeat(3), template.regions[self._sites])

    def __call__(self, evidence: Tensor, assessed: Tensor) -> list[Tensor]:
        """Return the (V, 3) displacement of each likely change, at the template's size."""
        found, log_priors = [], (self._priors * assessed[self._sites].any(0)).log()
        for change_odds in CHANGE_ODDS:
            left, right = torch.stack([evidence, self._probes.mirrored(evidence)]) @ self._filters.T
            t = torch.cat([left, right, left + right]) * self._gains
            factors = (self._sizes * t.abs() - self._sizes**2 / 2).logsumexp(0)
            log_odds = factors + log_priors + math.log(change_odds / (2 * len(SIZES_MM)))
            probability = float(log_odds.logsumexp(0).sigmoid())
            if not probability > UNLIKELY:
                break
            likeliest, chosen = log_odds.topk(BUMPS_AVERAGED)
            displacement, change = self._blend(chosen, likeliest.softmax(0) * (t * self._gains)[chosen])
            found.append(displacement * min((probability - UNLIKELY) / (LIKELY - UNLIKELY), 1))
            evidence = evidence - change
        return found

    def _blend(self, chosen: Tensor, amounts_mm: Tensor) -> tuple[Tensor, Tensor]:
        """Return the displacement and the evidence of a sum of some of the 3 J bumps."""
        side, index = chosen // len(self._changes), chosen % len(self._changes)
        amounts = amounts_mm * torch.stack([side != 1, side != 0])  # On the left, and on the right.
        by_direction = amounts[:, None] * one_hot(self._direction[index], len(self._directions)).T
        heights = by_direction @ self._heights[self._bump[index]]
        (left, right), changes = (
            (heights[..., None] * self._directions).sum(1),
            amounts @ self._changes[index],
        )
        return left + self._template.mirrored(right), changes[0] + self._probes.mirrored(changes[1])

    def _crests(self) -> Tensor:
        """Return the (3 J,) height of each bump. Near the midline it adds to its mirror image."""
        paired = (self._heights + self._heights[:, self._template.mirror]).amax(1)[self._bump]
        one_sided = torch.ones_like(paired)
        return torch.cat([one_sided, one_sided, torch.where(self._direction == 1, one_sided, paired)])


local_search = lru_cache(maxsize=2)(LocalSearch)


def _odds(family: Bumps) -> Tensor:
    """Return the (B, 4) prior odds of each bump in each direction."""
    directions = family.widths_mm.new_tensor(DIRECTION_ODDS if family.slides else (1, 0, 0, 0))
    return (family.odds * directions).expand(len(family.centres), -1)


def _evened(odds: Tensor, regions: Tensor) -> Tensor:
    """Make each part of the face as likely as another, whatever its area. A pair counts as one part."""
    places = one_hot(regions, len(REGIONS)).float().mean(0)
    parts = odds.new_tensor([0.5 if name.endswith(("_l", "_r")) else 1.0 for name in REGIONS])
    parts[REGIONS.index("chin")] = CHIN_ODDS
    return odds * (places @ (parts / parts.sum() / (odds @ places)))
