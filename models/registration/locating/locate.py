"""Finds the face in a scan, and makes sure that there is only one.

One list of guesses serves both ends. The search ranks the places that look like a face, and the template is
fitted to each promising one in turn. The best fit is the face, and a good fit anywhere else is a second face.
A slower search adds to the list only if no face is found, or the scan holds more than one body.
"""

from dataclasses import dataclass, replace

import torch

from models.geometry.template import Template
from models.geometry.vectors import rows
from models.registration.fitting import neighbours
from models.registration.fitting.fit import BRISK, CAREFUL, Fit, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.retruded import retruded_face
from models.registration.fitting.surface import Surface
from models.registration.locating.candidates import Candidate, CandidateFitter, best_of
from models.registration.locating.clutter import Clutter, beside_the_subject
from models.registration.locating.scene import Scene
from models.registration.locating.search import Guess, GuessRanker
from models.registration.locating.units import likely_scales, other_scales
from models.result import Refused, Units


@dataclass(frozen=True)
class LocatorSettings:
    # The search uses a face this far from the mean one toward one with a retruded midface, and finds both.
    retrusion: float = 0.7
    # Limits on a guess's misfit, which has no unit. An ordinary face scores under the first, and needs only a
    # short fit. The most severe faces score under the second. Few ears or collars score under the third.
    ordinary_misfit: float = -0.15
    face_misfit: float = 0.15
    promising_misfit: float = 0.27
    fits_per_face: int = 3  # A severe face may attract several guesses, and the first is not always right.
    most_fits: int = 6  # At one go. This bounds the time spent on a scan that is full of face-like lumps.
    blind_tips: int = 100  # The slower search tries so many tips for each head's worth of surface.
    unscaled_tips: int = 32  # It tries fewer at a size that fits no unit, as the scan will be refused anyway.
    # Two fits are of one face if this share of one lies this near the other, as a hollow print's walls do.
    same_face_share: float = 0.4
    same_face_mm: float = 12.0
    # The Mahalanobis distance from the mean face beyond which one unaffected face in a hundred is fitted.
    unlikely_sd: float = 9.0
    # Two fits that agree on the features seldom differ by this much in both that distance and merit.
    likelier_sd: float = 1.0
    better_merit: float = 0.015


SETTINGS = LocatorSettings()
SEVERAL_FACES = (
    "This scan shows more than one face. Crop it to the patient, or send it again with three or more "
    "landmarks on the patient's face."
)


class Locator:
    def __init__(self, template: Template, prior: Prior, fitter: Fitter, candidates: CandidateFitter) -> None:
        self._probes, self._fitter, self._candidates = prior.probes, fitter, candidates
        self._ranker = GuessRanker(prior, fitter, SETTINGS.retrusion * retruded_face(template, prior, fitter))

    def search(self, surface: Surface, units: Units | None) -> Candidate:
        """Return the most face-like fit, which may be no face. Raises Refused if there are two faces."""
        scene, found = self._at_any_scale(surface, units)
        best = best_of(found)
        if not best.likeness.is_face:
            return best
        if not self._has_another_face(found, best) and (
            rest := beside_the_subject(scene, best.fit.placement)
        ):
            found = self._fit_each(scene, self._guesses_beside(scene, rest), found)
        # A child is often scanned on a parent's lap, and the parent's face must not be scored instead.
        if self._has_another_face(found, best):
            raise Refused("several_faces", SEVERAL_FACES)
        return self._restarted(best)

    def best_in(self, scene: Scene) -> Candidate:
        """Return the best fit in a scene whose scale is known."""
        found, is_settled = self._at_noses(scene)
        return best_of(found if is_settled else self._at_every_roll(scene, found))

    def _at_any_scale(self, surface: Surface, units: Units | None) -> tuple[Scene, list[Candidate]]:
        """Return the scene at the scale that shows a face best, and its fits. Cheap attempts come first."""
        clutter, attempts = Clutter(surface), list[tuple[Scene, list[Candidate]]]()

        def scene_at(mm_per_unit: float) -> Scene:
            mm = 1 / (mm_per_unit * surface.length)
            return Scene.of(clutter.removed(mm), mm)

        area = float(surface.areas.sum()) * surface.length**2
        likely = likely_scales(area, units)
        for scene in map(scene_at, likely):
            # In the wrong units a whole scan can look like a backdrop, so that nothing is left of it.
            if scene.can_hold_a_face or not attempts:
                found, is_settled = self._at_noses(scene)
                if is_settled:
                    return scene, found
                attempts.append((scene, found))
        for scene, found in sorted(attempts, key=lambda pair: not best_of(pair[1]).likeness.is_face):
            attempts.append((scene, self._at_every_roll(scene, found)))
            if best_of(attempts[-1][1]).likeness.is_face:
                return attempts[-1]
        for scene in map(scene_at, other_scales(area, likely)):
            fitted = self._fit(scene, self._ranker.at_every_roll(scene, SETTINGS.unscaled_tips)[0])
            attempts.append((scene, [fitted]))
            if fitted.likeness.is_sure:
                break
        return max(attempts, key=lambda pair: best_of(pair[1]).likeness.merit)

    def _at_noses(self, scene: Scene) -> tuple[list[Candidate], bool]:
        """Return the fits to the promising guesses, and whether they leave no need to search harder."""
        guesses = self._ranker.at_noses(scene)
        found = self._fit_each(scene, _promising(guesses) or guesses[:1], [])
        likeness = best_of(found).likeness
        return found, likeness.is_sure or (likeness.is_face and guesses[0].misfit < SETTINGS.face_misfit)

    def _at_every_roll(self, scene: Scene, found: list[Candidate]) -> list[Candidate]:
        return self._fit_each(scene, self._ranker.at_every_roll(scene, SETTINGS.blind_tips), found)

    def _guesses_beside(self, scene: Scene, rest: Scene) -> list[Guess]:
        """Return the guesses at a second face. `rest` is the scene without the person already found.

        A nose that touches someone is easier to see in `rest`, but one on their midline is only in `scene`.
        The best guess in `rest` is always tried, because a small, severe face is seldom promising.
        """
        ranker, tips = self._ranker, SETTINGS.blind_tips
        beside = ranker.at_noses(rest) + ranker.at_every_roll(rest, tips)
        best = min(beside, key=lambda each: each.misfit)
        others = [each for each in beside if each is not best] + ranker.at_every_roll(scene, tips)
        return [best, *_promising(others)]

    def _fit_each(self, scene: Scene, guesses: list[Guess], earlier: list[Candidate]) -> list[Candidate]:
        """Fit the guesses in order, but skip those on a face that has already been fitted well or often."""
        found = earlier.copy()
        for guess in guesses:
            there = [
                each for each in found if each.likeness.is_face and self._overlaps(each.fit, guess.start)
            ]
            if len(there) < SETTINGS.fits_per_face and not any(each.likeness.is_sure for each in there):
                found.append(self._fit(scene, guess))
            if len(found) == len(earlier) + SETTINGS.most_fits:
                break
        return found

    def _fit(self, scene: Scene, guess: Guess) -> Candidate:
        if guess.misfit < SETTINGS.ordinary_misfit:
            quick = self._candidates.run(scene.cloud, replace(guess.start, centre=None), BRISK)
            if quick.likeness.is_sure:
                return quick
        return self._candidates.run(scene.cloud, guess.start, CAREFUL)

    def _restarted(self, found: Candidate) -> Candidate:
        """Fit an unlikely shape again from the mean face, and keep that fit if it is better on both counts.

        A guess can start the lips on the groove of the chin, and no step leads out of that minimum. An
        affected face is unlikely too, but a likelier shape then matches its surface less well.
        """
        distance_sd = found.fit.coefficients.norm()
        if distance_sd < SETTINGS.unlikely_sd:
            return found
        start = self._fitter.start(found.fit.placement, torch.zeros_like(found.fit.coefficients))
        again = self._candidates.run(found.cloud, start, BRISK)
        is_likelier = again.fit.coefficients.norm() < distance_sd - SETTINGS.likelier_sd
        is_better = again.likeness.merit > found.likeness.merit + SETTINGS.better_merit
        return again if is_likelier and is_better and again.likeness.is_face else found

    def _has_another_face(self, found: list[Candidate], best: Candidate) -> bool:
        others = (each for each in found if each is not best and each.likeness.is_face)
        return any(not self._overlaps(best.fit, each.fit) for each in others)

    def _overlaps(self, face: Fit, other: Fit) -> bool:
        """Whether the other fit lies on this face."""
        probes = other.placement.apply(rows(self._fitter.shape(other.coefficients), self._probes))
        face_mm, probes_mm = self._fitter.shape(face.coefficients), face.placement.undo(probes)
        gaps_mm = (rows(face_mm, neighbours.index(face_mm).nearest(probes_mm)[:, 0]) - probes_mm).norm(dim=1)
        return bool((gaps_mm < SETTINGS.same_face_mm).float().mean() > SETTINGS.same_face_share)


def _promising(guesses: list[Guess]) -> list[Guess]:
    return sorted(
        (each for each in guesses if each.misfit < SETTINGS.promising_misfit), key=lambda each: each.misfit
    )
