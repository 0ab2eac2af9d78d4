"""Registration from end to end: a scan in; a face in correspondence, or a refusal, out."""

from dataclasses import replace

import torch

from models.geometry.mesh import Floats
from models.geometry.pose import Pose
from models.geometry.template import Template
from models.hints import NO_HINTS, Hints
from models.memory import keep_freed_memory
from models.registration.finish import Finisher
from models.registration.fitting.anchors import anchors_from, for_final_fit
from models.registration.fitting.fit import Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Surface
from models.registration.locating.candidates import Candidate, CandidateFitter
from models.registration.locating.landmarks import LandmarkLocator
from models.registration.locating.likeness import FaceVerifier
from models.registration.locating.locate import Locator
from models.registration.locating.walls import WallPeeler
from models.registration.mirror import MIRROR, reflected_back, reflected_hints
from models.registration.refining.detail import Detailer
from models.registration.registration import Registration
from models.result import Refusal, Refused
from models.scan import Scan, refusals
from models.scan.landmarks import placed_landmarks

# In a cloud's triangles, as a median over the face: points about 4 mm apart. Sparser ones raise the score.
MAX_CLOUD_TRIANGLE_MM2 = 3.5
NO_FACE = Refusal(
    code="no_face_found",
    message="No face was found in this scan. Check that it shows the whole face, from forehead to chin, "
    "without glasses or a mask. If it does, send it again with three or more landmarks.",
)


class RefusedFit(Refused):
    """A refusal that comes with the best fit found: the template's vertices in the scan's frame."""

    def __init__(self, code: str, message: str, fit: Floats | None = None) -> None:
        super().__init__(code, message)
        self.fit = fit


class Registrar:
    """Keeps what depends only on the template and prior, so make one and use it for many scans."""

    def __init__(self, template: Template, prior: Prior) -> None:
        keep_freed_memory()
        self._template, self._prior = template, prior
        self._fitter = Fitter(prior)
        candidates = CandidateFitter(self._fitter, FaceVerifier(template, prior, self._fitter))
        self._locator = Locator(template, prior, self._fitter, candidates)
        self._by_landmarks = LandmarkLocator(template, prior, self._fitter, candidates, self._locator)
        self._walls = WallPeeler(prior, self._fitter, candidates)
        self._detailer = Detailer(template, prior, self._fitter)
        self._finisher = Finisher(template, prior, self._fitter, self._detailer)

    def register(self, scan: Scan, hints: Hints = NO_HINTS) -> Registration:
        """Register the template to a scan, or raise Refused. Age and sex play no part."""
        with torch.inference_mode():  # Spares a twelfth of the time, as the operations are small.
            found = self._either_way_round(scan, hints)
        # Copies, since scoring may take gradients through them.
        pose = Pose(found.pose.rotation.clone(), found.pose.translation.clone())
        return replace(found, face_mm=found.face_mm.clone(), pose=pose, assessed=found.assessed.clone())

    def _either_way_round(self, scan: Scan, hints: Hints) -> Registration:
        landmarks = placed_landmarks(hints, scan.space)
        if not hints.mirrored:
            return self._register(scan, landmarks, hints)
        reflected = {name: point * MIRROR for name, point in landmarks.items()}
        try:
            true_way = replace(scan, vertices=scan.vertices * MIRROR)
            return reflected_back(self._register(true_way, reflected, reflected_hints(hints)))
        except RefusedFit as refused:
            refused.fit = None if refused.fit is None else refused.fit * MIRROR
            raise

    def _register(self, scan: Scan, landmarks: dict[str, Floats], hints: Hints) -> Registration:
        surface = Surface.of(scan.vertices, scan.triangles, self._prior.mean_mm.device, scan.meshed)
        if not surface.areas.sum() > 0:
            raise Refused(NO_FACE.code, NO_FACE.message)
        anchors = anchors_from(landmarks, surface, self._template, self._prior) if landmarks else None
        if anchors is None:
            found = self._locator.search(surface, hints.units)
        else:
            found = self._by_landmarks.locate(surface, anchors, hints)
        if found.likeness.is_face:
            surface, found = self._walls.outer(surface, found)
        try:
            if not found.likeness.is_face:
                raise Refused(NO_FACE.code, NO_FACE.message)
            if not surface.meshed:
                self._require_enough_points(surface, found)
            if anchors is not None:
                anchors = for_final_fit(anchors, hints, found.likeness.is_sure)
            registration = self._finisher.finish(surface, found, anchors, hints)
        except Refused as refused:
            best = found.fit.placement.apply(self._detailer.points(found.fit))
            raise RefusedFit(refused.refusal.code, refused.refusal.message, surface.to_scan(best)) from None
        placed_mm = {
            name: tuple(registration.from_scan(point[None])[0].tolist())
            for name, point in landmarks.items()
            if name not in hints.rough
        }
        sent = tuple(name for name in placed_mm if name not in hints.corrected)
        return replace(registration, placed_mm=placed_mm, sent=sent)

    def _require_enough_points(self, surface: Surface, found: Candidate) -> None:
        placement, cloud = found.fit.placement, found.cloud
        under = cloud.cells[cloud.closest(placement.apply(self._fitter.shape(found.fit.coefficients)))]
        if surface.areas[under].median() > MAX_CLOUD_TRIANGLE_MM2 * placement.scale**2:
            raise refusals.point_cloud("Those on the face are too far apart, or too noisy")
