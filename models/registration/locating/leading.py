"""Finds the face that a person's landmarks lie on, and refuses landmarks that it contradicts."""

from models.geometry.template import Template
from models.hints import Hints
from models.registration.fitting import anchors as anchoring
from models.registration.fitting.fit import Anchors, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Surface
from models.registration.locating.locate import CLEARLY_BETTER, Candidate, Locator
from models.result import Refused
from models.scan.landmarks import MIN_LANDMARKS


class LandmarkLocator:
    def __init__(self, template: Template, prior: Prior, fitter: Fitter, locator: Locator) -> None:
        self._template, self._prior, self._fitter, self._locator = template, prior, fitter, locator

    def locate(self, surface: Surface, anchors: Anchors, hints: Hints) -> Candidate:
        """Return the best fit, which may be no face at all."""
        exchanged = anchoring.with_sides_exchanged(anchors, self._template, self._prior)
        if anchoring.fix_a_pose(anchors, self._prior):
            found = self._led(surface, anchors, exchanged)
        else:
            found = self._unaided(surface, anchors, hints)
        if found.likeness.is_face and (wrong := self._misplaced(anchors, found)):
            is_mirror = not self._misplaced(exchanged, found)
            raise Refused("landmarks_mismatch", _mirror_advice(hints) if is_mirror else _name_advice(wrong))
        return found

    def _led(self, surface: Surface, anchors: Anchors, exchanged: Anchors) -> Candidate:
        anchoring.require_on_surface(anchors, surface, anchoring.scale_of(anchors, self._prior))
        found = self._locator.from_landmarks(surface, anchors)
        if not found.likeness.vouched or exchanged.names == anchors.names:
            return found
        # Only the landmarks say that this is a face, so they may have forced it onto its mirror image.
        other = self._locator.led_by(surface, exchanged)
        is_better = other.likeness.is_face and other.likeness.merit > found.likeness.merit + CLEARLY_BETTER
        return other if is_better else found

    def _unaided(self, surface: Surface, anchors: Anchors, hints: Hints) -> Candidate:
        """Points that fix no pose only guide the fit. Three still choose among faces."""
        near = surface
        if len(anchors.names) >= MIN_LANDMARKS:
            mm = anchoring.scale_of(anchors, self._prior)
            anchoring.require_on_surface(anchors, surface, mm)
            near = surface.within(anchors.targets.mean(0), anchoring.REACH_MM * mm)
        found = self._locator.search(near, hints.units)
        if not found.likeness.is_face:
            return found
        anchoring.require_on_surface(anchors, surface, float(found.fit.placement.scale))
        return found if found.likeness.is_sure else self._locator.guided(surface, found, anchors)

    def _misplaced(self, anchors: Anchors, found: Candidate) -> str:
        return anchoring.misplaced(anchors, found.fit.placement, self._fitter.shape(found.fit.coefficients))


def _name_advice(wrong: str) -> str:
    return (
        f"These landmarks are not where their names say: {wrong}. Left and right are the subject's own. "
        "Correct them, or leave them out."
    )


def _mirror_advice(hints: Hints) -> str:
    cause = (
        "the scan is no mirror image after all: send it again without stating that it is mirrored"
        if hints.mirrored
        else "the scan is a mirror image, from a left-handed export: state that it is mirrored"
    )
    return (
        "The landmarks fit the face only with left and right exchanged. If their names give the subject's "
        f"own left and right, {cause}. Otherwise exchange the names."
    )
