"""Registration from end to end: a scan in; a face in correspondence, or a refusal, out."""

from dataclasses import replace

import numpy as np
import torch

from models.geometry.mesh import Floats
from models.geometry.template import Template
from models.hints import NO_HINTS, Hints
from models.registration.finish import Finisher
from models.registration.fitting.anchors import CLEAR_FACE_TOLERANCE_MM, anchors_from, require_agreement
from models.registration.fitting.fit import Anchors, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Surface
from models.registration.locating.likeness import FaceVerifier
from models.registration.locating.locate import Candidate, Locator
from models.registration.refining.detail import Detailer
from models.registration.registration import Registration
from models.result import Refusal, Refused, Units
from models.scan import Scan, read_landmarks

NO_FACE = Refusal(
    code="no_face_found",
    message="No face was found in this scan. Check that it shows the whole face, from forehead to chin. "
    "If it does, send it again with three or more landmarks.",
)


class RefusedFit(Refused):
    """A refusal that comes with the best fit found: the template's vertices in the scan's frame."""

    def __init__(self, code: str, message: str, fit: Floats | None = None) -> None:
        super().__init__(code, message)
        self.fit = fit


class Registrar:
    """Keeps what depends only on the template and prior, so make one and use it for many scans."""

    def __init__(self, template: Template, prior: Prior) -> None:
        self._template, self._prior = template, prior
        self._fitter = Fitter(prior)
        self._verifier = FaceVerifier(template, prior, self._fitter)
        self._locator = Locator(template, prior, self._fitter, self._verifier)
        self._detailer = Detailer(template, prior, self._fitter)
        self._finisher = Finisher(template, prior, self._fitter, self._detailer)

    @torch.no_grad()
    def register(self, scan: Scan, hints: Hints = NO_HINTS) -> Registration:
        """Register the template to a scan, or raise Refused. Age and sex play no part."""
        landmarks = {} if hints.landmarks is None else read_landmarks(hints.landmarks, scan.space)
        landmarks |= {name: np.array(point) for name, point in hints.points}
        surface = Surface.of(scan.vertices, scan.triangles, self._prior.mean_mm.device)
        if not surface.areas.sum() > 0:
            raise Refused(NO_FACE.code, NO_FACE.message)
        anchors = anchors_from(landmarks, surface, self._template, self._prior) if landmarks else None
        found = self._locate(surface, hints.units, anchors)
        try:
            if not found.likeness.is_face:
                raise Refused(NO_FACE.code, NO_FACE.message)
            if anchors is not None and found.likeness.is_sure:
                anchors = replace(anchors, tolerance_mm=CLEAR_FACE_TOLERANCE_MM)
            return self._finisher.finish(surface, found, anchors, hints)
        except Refused as refused:
            best = found.fit.placement.apply(self._detailer.points(found.fit))
            raise RefusedFit(refused.refusal.code, refused.refusal.message, surface.to_scan(best)) from None

    def _locate(self, surface: Surface, units: Units | None, anchors: Anchors | None) -> Candidate:
        if anchors is None:
            return self._locator.search(surface, units)
        found = self._locator.from_landmarks(surface, anchors)
        if found.likeness.is_face:
            require_agreement(anchors, found.fit.placement, self._fitter.shape(found.fit.coefficients))
        return found
