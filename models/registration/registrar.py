"""Registration from end to end: a scan in; a face in correspondence, or a refusal, out."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.mesh import Floats
from models.pose import Pose, fit_rigid
from models.registration import coverage
from models.registration.anchors import CLEAR_FACE_TOLERANCE_MM, anchors_from, require_agreement
from models.registration.detail import Detailer
from models.registration.fit import Anchors, Fitter
from models.registration.likeness import SURE, Judge
from models.registration.locate import Candidate, Locator
from models.registration.prior import EXPRESSIONS, Prior
from models.registration.refine import Refined, Refiner
from models.registration.surface import Surface
from models.registration.units import units_from_width
from models.result import MM_PER_UNIT, Refusal, Refused, Units
from models.scan import Scan
from models.template import Template

NO_FACE = Refusal(
    code="no_face_found",
    message="No face was found in this scan. Check that it shows the whole face, from forehead to chin. "
    "If it does, send it again with three or more landmarks.",
)


@dataclass(frozen=True)
class Registration:
    face_mm: Tensor  # (V, 3), at its true size and rigidly aligned to the template
    pose: Pose  # From there to the scan, in millimetres from `origin`
    origin: Floats  # In the scan's own frame and units
    units: Units
    assessed: Tensor  # (V,), false under holes, spikes and hair
    residual_mm: float
    expression: dict[str, float]  # 1 is full strength
    sure: bool = True  # False when the features only loosely follow the pattern of a face

    def to_scan(self, points_mm: Tensor) -> Floats:
        placed: Floats = (
            self.pose.apply(points_mm).cpu().double().numpy() / MM_PER_UNIT[self.units] + self.origin
        )
        return placed

    def from_scan(self, points: Floats) -> Tensor:
        return self.pose.undo(
            torch.from_numpy((points - self.origin) * MM_PER_UNIT[self.units]).to(self.face_mm)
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
        self._judge = Judge(template, prior, self._fitter)
        self._locator = Locator(template, prior, self._fitter, self._judge)
        self._detailer = Detailer(template, prior, self._fitter)
        self._refiner = Refiner(template, prior, self._fitter, self._detailer)

    @torch.no_grad()
    def register(
        self, scan: Scan, units: Units | None = None, landmarks: dict[str, Floats] | None = None
    ) -> Registration:
        """Register the template to a scan, or raise Refused. Age and sex play no part."""
        surface = Surface.of(scan.vertices, scan.triangles, self._prior.mean_mm.device)
        if not surface.areas.sum() > 0:
            raise Refused(NO_FACE.code, NO_FACE.message)
        anchors = None if landmarks is None else anchors_from(landmarks, surface, self._template, self._prior)
        found = self._locate(surface, units, anchors)
        try:
            if not found.likeness.is_face:
                raise Refused(NO_FACE.code, NO_FACE.message)
            if anchors is not None and found.likeness.is_sure:
                anchors = replace(anchors, tolerance_mm=CLEAR_FACE_TOLERANCE_MM)
            refined = self._refiner.refine(surface, found, anchors)
            coverage.require_enough(self._template, refined.assessed, found.likeness.is_faint)
            return self._finish(surface, refined, units, sure=found.likeness.value >= SURE)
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

    def _finish(self, surface: Surface, refined: Refined, stated: Units | None, sure: bool) -> Registration:
        template, placement, assessed = self._template, refined.fit.placement, refined.assessed
        face, residual = self._detailer.settle(refined.draft, assessed)
        landmarks = template.landmarks(face)
        size = float(placement.scale) * surface.length
        width = float((landmarks[LANDMARKS.index("ex_l")] - landmarks[LANDMARKS.index("ex_r")]).norm()) * size
        units = units_from_width(width, stated)
        face_mm = face * (size * MM_PER_UNIT[units])
        upright = fit_rigid(template.vertices_mm, face_mm, assessed)
        return Registration(
            face_mm=upright.undo(face_mm),
            pose=Pose(placement.rotation @ upright.rotation, placement.rotation @ upright.translation),
            origin=surface.to_scan(placement.translation),
            units=units,
            assessed=assessed,
            residual_mm=float(residual) * size * MM_PER_UNIT[units],
            expression=dict(zip(EXPRESSIONS, self._fitter.expression(refined.fit).tolist(), strict=True)),
            sure=sure,
        )
