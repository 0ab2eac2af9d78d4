"""Takes a coarse fit to its end, leaving out whatever is not skin."""

from dataclasses import dataclass

from models.geometry.template import Template
from models.hints import Hints
from models.registration.fitting.fit import FINE, Anchors, Fit, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Surface
from models.registration.locating.candidates import FACE_RADIUS_MM, Candidate
from models.registration.refining.detail import DenseFit, Detailer
from models.registration.refining.eyes import EyeFinder
from models.registration.refining.features import FeatureFinder
from models.registration.refining.skin.meshing import Meshing
from models.registration.refining.skin.occlusion import Occlusion, OcclusionDetector
from models.registration.refining.skin.painting import named, paint
from models.registration.refining.skin.zones import Zones

SAMPLE_MM = 1.2
REFITS = 3
CLEAR = 0.83  # In merit. Nine ordinary faces in ten reach it.
NEGLIGIBLE = 0.005  # So small a part of the template does not move the fit.


@dataclass(frozen=True)
class Refined:
    fit: Fit
    dense: DenseFit
    occlusion: Occlusion


class Refiner:
    def __init__(
        self, template: Template, prior: Prior, fitter: Fitter, detailer: Detailer, zones: Zones
    ) -> None:
        self._template, self._lattice = template, prior.lattice
        self._fitter, self._detailer = fitter, detailer
        self._inward = zones.solid & ~zones.openings | zones.place("upper lip")
        self._occlusions = OcclusionDetector(template, detailer.graph, zones)
        self._eyes = EyeFinder(template, prior, fitter, detailer.graph)
        self._features = FeatureFinder(template)

    def refine(self, surface: Surface, found: Candidate, given: Anchors | None, hints: Hints) -> Refined:
        fit, mm = found.fit, float(found.fit.placement.scale)
        near = surface.within(fit.placement.translation, FACE_RADIUS_MM * mm)
        cloud = near.sample(SAMPLE_MM * mm)
        meshing = Meshing(near, cloud, mm)
        anchors, ignored = given, named(self._template, hints)
        occlusion = None
        for _ in range(1 + REFITS):
            fit = self._fitter.run(cloud, fit, FINE, (~ignored[self._lattice]).float(), anchors)
            plain = self._detailer.densify(cloud, fit)
            dense = self._detailer.traced(cloud, fit.placement, plain, self._inward)
            painting = paint(self._template, hints, surface, fit.placement.apply(dense.surface))
            occlusion = self._occlusions.detect(dense, meshing, painting, occlusion)
            if given is None and not found.likeness.is_sure:
                anchors = self._eyes.anchors(plain, fit) or anchors
            ignored = occlusion.doubtful
            # A clean, ordinary face is done in one pass. An unusual one starts further from its fit.
            if found.likeness.merit >= CLEAR and ignored.float().mean() < NEGLIGIBLE:
                break
        assert occlusion is not None
        dense = self._features.slide(cloud, fit.placement, dense, occlusion.assessed & ~occlusion.odd, given)
        return Refined(
            fit, self._detailer.into_clefts(cloud, fit.placement, dense, occlusion.clefts), occlusion
        )
