"""Takes a coarse fit to its end, leaving out whatever covers the skin."""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.geometry.template import Template
from models.registration.fitting.fit import FINE, Anchors, Fit, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Surface
from models.registration.locating.locate import FACE_RADIUS_MM, Candidate
from models.registration.refining.detail import DenseFit, Detailer
from models.registration.refining.eyes import EyeFinder
from models.registration.refining.features import FeatureFinder
from models.registration.refining.occlusion import OcclusionDetector

SAMPLE_MM = 1.2
REFITS = 3
CLEAR = 0.83  # In merit. Nine ordinary faces in ten reach it.
NEGLIGIBLE = 0.005  # So small a part of the template does not move the fit.


@dataclass(frozen=True)
class Refined:
    fit: Fit
    dense: DenseFit
    assessed: Tensor  # (V,)


class Refiner:
    def __init__(self, template: Template, prior: Prior, fitter: Fitter, detailer: Detailer) -> None:
        self._lattice, self._fitter, self._detailer = prior.lattice, fitter, detailer
        self._occlusions = OcclusionDetector(template, detailer.graph)
        self._eyes = EyeFinder(template, prior, fitter, detailer.graph)
        self._features = FeatureFinder(template)

    def refine(self, surface: Surface, found: Candidate, given: Anchors | None) -> Refined:
        fit, mm = found.fit, float(found.fit.placement.scale)
        cloud = surface.within(fit.placement.translation, FACE_RADIUS_MM * mm).sample(SAMPLE_MM * mm)
        anchors, trust = given, torch.ones_like(fit.relief_mm)
        for _ in range(1 + REFITS):
            fit = self._fitter.run(cloud, fit, FINE, trust, anchors)
            dense = self._detailer.densify(cloud, fit)
            occlusion = self._occlusions.detect(dense.gaps)
            if given is None and not found.likeness.is_sure:
                anchors = self._eyes.anchors(dense, fit) or anchors
            trust = trust * ~occlusion.doubtful[self._lattice]
            # A clean, ordinary face is done in one pass. An unusual one starts further from its fit.
            if found.likeness.merit >= CLEAR and trust.mean() > 1 - NEGLIGIBLE:
                break
        assessed = ~occlusion.covered & (dense.gaps.miss < 1)
        return Refined(fit, self._features.slide(cloud, fit.placement, dense, assessed, given), assessed)
