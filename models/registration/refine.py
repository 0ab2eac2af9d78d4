"""Takes a coarse fit to its end, leaving out whatever covers the skin."""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.registration.clutter import Inspector
from models.registration.detail import Detailer, Draft
from models.registration.eyes import EyeFinder
from models.registration.fit import FINE, Anchors, Fit, Fitter
from models.registration.locate import FACE_RADIUS_MM, Candidate
from models.registration.prior import Prior
from models.registration.surface import Surface
from models.template import Template

SAMPLE_MM = 1.2
REFITS = 3
CLEAR = 0.83  # In merit. Nine ordinary faces in ten reach it.
NEGLIGIBLE = 0.005  # So small a part of the template does not move the fit.


@dataclass(frozen=True)
class Refined:
    fit: Fit
    draft: Draft
    assessed: Tensor  # (V,)


class Refiner:
    def __init__(self, template: Template, prior: Prior, fitter: Fitter, detailer: Detailer) -> None:
        self._lattice, self._fitter, self._detailer = prior.lattice, fitter, detailer
        self._inspector = Inspector(template, detailer.graph)
        self._eyes = EyeFinder(template, prior, fitter, detailer.graph)

    def refine(self, surface: Surface, found: Candidate, given: Anchors | None) -> Refined:
        fit, mm = found.fit, float(found.fit.placement.scale)
        cloud = surface.within(fit.placement.translation, FACE_RADIUS_MM * mm).sample(SAMPLE_MM * mm)
        anchors, trust = given, torch.ones_like(fit.relief_mm)
        for _ in range(1 + REFITS):
            fit = self._fitter.run(cloud, fit, FINE, trust, anchors)
            draft = self._detailer.draft(cloud, fit)
            clutter = self._inspector.inspect(draft.gaps)
            if given is None and not found.likeness.is_sure:
                anchors = self._eyes.anchors(draft, fit) or anchors
            trust = trust * ~clutter.doubtful[self._lattice]
            # A clean, ordinary face is done in one pass. An unusual one starts further from its fit.
            if found.likeness.merit >= CLEAR and trust.mean() > 1 - NEGLIGIBLE:
                break
        return Refined(fit, draft, ~clutter.covered & (draft.gaps.miss < 1))
