"""Finds the eyes of a severely affected face, where the fit alone can put them a whole opening too high.

A bulging eye looks like the template's lower lid, and the crease above it like the upper one. So the eye
is taken to be the hole that some scanners leave there, or else the bulge itself.
"""

import torch
from torch import Tensor

from models.geometry.graph import Graph
from models.geometry.template import Template
from models.registration.fitting.anchors import blend_of
from models.registration.fitting.fit import Anchors, Fit, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.retruded import retruded_face
from models.registration.refining.detail import DenseFit

# The part of an eye's region that its opening can take. Less is a gap among the lashes; more is damage.
MIN_SHARE, MAX_SHARE = 0.06, 0.55
REACH_RINGS = 5  # How far beyond the eye's region its hole may lie.
MAX_OPEN_BORDER = 0.05  # A hole that reaches further is not the eye's.
# A bulge is the relief between two smoothings, of about 2.5 and 7 mm, in an ellipse on the lower lid.
FINE_PASSES, BROAD_PASSES = 4, 24
BULGE_BELOW_MM, BULGE_RADII_MM = 5.0, (11.0, 14.0)
MIN_BULGE_MM = 1.35  # An ordinary eyelid stands out by 0.5 to 1.3 mm.
# Lids may be full on any face. The globe itself stands out where the midface is this far toward retruded.
MIN_RETRUSION = 0.3
TOLERANCE_MM = 0.4


class EyeFinder:
    def __init__(self, template: Template, prior: Prior, fitter: Fitter, graph: Graph) -> None:
        self._graph, self._retruded = graph, retruded_face(template, prior, fitter)
        eyes = torch.stack([template.region("eye_r"), template.region("eye_l")], 1)
        orbits = graph.grow(eyes, REACH_RINGS) & (eyes | ~template.region("nose")[:, None])
        self._eye_sizes, self._orbits = eyes.sum(0), orbits.T.float()
        self._borders = (graph.grow(orbits) & ~orbits).T.float()
        self._blend = blend_of(("ps_r", "pi_r", "ps_l", "pi_l"), template, prior).view(2, 2, -1).mean(1)
        front = template.vertices_mm[:, :2]
        centres = self._blend @ front[prior.lattice] - front.new_tensor([0, BULGE_BELOW_MM])
        self._globes = (
            ((front - centres[:, None]) / front.new_tensor(BULGE_RADII_MM)).norm(dim=2) < 1
        ).float()

    def anchors(self, dense: DenseFit, fit: Fit) -> Anchors | None:
        """Return anchors at the middle of both eyes, if both are holes or both bulge."""
        middles = self._openings(dense)
        retrusion = fit.coefficients[: len(self._retruded)] @ self._retruded / self._retruded.square().sum()
        if middles is None and retrusion > MIN_RETRUSION:
            middles = self._bulges(dense)
        if middles is None:
            return None
        return Anchors(("eye_r", "eye_l"), self._blend, fit.placement.apply(middles), TOLERANCE_MM)

    def _openings(self, dense: DenseFit) -> Tensor | None:
        unseen = (dense.gaps.miss > 1).float()
        holes = self._orbits * unseen
        shares, open_borders = holes.sum(1) / self._eye_sizes, self._borders @ unseen / self._borders.sum(1)
        if not ((shares > MIN_SHARE) & (shares < MAX_SHARE) & (open_borders < MAX_OPEN_BORDER)).all():
            return None
        return holes @ dense.points / holes.sum(1, keepdim=True)

    def _bulges(self, dense: DenseFit) -> Tensor | None:
        heights = torch.where(dense.gaps.miss < 1, dense.gaps.height_mm, 0)
        surface = dense.points + heights[:, None] * dense.normals
        relief = self._globes * self._graph.relief(surface, FINE_PASSES, BROAD_PASSES)
        peaks = relief.amax(1, keepdim=True)
        if not (peaks > MIN_BULGE_MM).all():
            return None
        caps = (relief - peaks / 2).clamp(min=0)
        middles: Tensor = caps @ surface / caps.sum(1, keepdim=True)
        return middles
