"""Uses the holes that some scanners leave at the eyes, which would otherwise be no evidence at all.

With nothing between the lids, a bulging eye's upper lid is easily taken for its lower one.
"""

import torch

from models.registration.anchors import blend_of
from models.registration.detail import Draft
from models.registration.fit import Anchors
from models.registration.graph import Graph
from models.registration.placement import Placement
from models.registration.prior import Prior
from models.template import Template

# The part of an eye's region that its opening can take. Less is a gap among the lashes; more is damage.
MIN_SHARE, MAX_SHARE = 0.06, 0.45
MAX_OPEN_BORDER = 0.05  # A hole that reaches out of the region is not the eye's.
TOLERANCE_MM = 0.4


class EyeOpenings:
    def __init__(self, template: Template, prior: Prior, graph: Graph) -> None:
        eyes = torch.stack([template.region("eye_r"), template.region("eye_l")], 1)
        self._eyes = eyes.T.float()
        self._borders = (graph.grow(eyes) & ~eyes).T.float()
        lids = blend_of(("ps_r", "pi_r", "ps_l", "pi_l"), template, prior)
        self._blend = lids.view(2, 2, -1).mean(1)

    def anchors(self, draft: Draft, placement: Placement) -> Anchors | None:
        """Return anchors at the middle of both eyes' openings, if both are holes."""
        unseen = (draft.gaps.miss > 1).float()
        holes = self._eyes * unseen
        shares, open_borders = holes.sum(1) / self._eyes.sum(1), self._borders @ unseen / self._borders.sum(1)
        if not ((shares > MIN_SHARE) & (shares < MAX_SHARE) & (open_borders < MAX_OPEN_BORDER)).all():
            return None
        middles = holes @ draft.points / holes.sum(1, keepdim=True)
        return Anchors(("eye_r", "eye_l"), self._blend, placement.apply(middles), TOLERANCE_MM)
