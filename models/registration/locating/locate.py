"""Looks for the face with more and more effort, and stops as soon as it is sure."""

from dataclasses import dataclass
from functools import cache

from models.geometry.template import Template
from models.registration.fitting.fit import BRISK, CAREFUL, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.retruded import retruded_face
from models.registration.fitting.surface import Surface
from models.registration.locating.backdrop import without_backdrop
from models.registration.locating.candidates import Candidate, CandidateFitter, best_of
from models.registration.locating.company import CompanyDetector
from models.registration.locating.scene import SAMPLE_MM, Scene
from models.registration.locating.search import Finder
from models.registration.locating.units import MIN_AREA_MM2, likely_scales, other_scales
from models.result import Refused, Units


@dataclass(frozen=True)
class Effort:
    tips: int  # For a scan of one head. A larger scan gets more.
    fits: int


THOROUGH, UNSCALED = Effort(80, 6), Effort(24, 1)
SECOND = Effort(40, 3)  # With the retruded face, when THOROUGH leaves doubt.
# At the first try, for each head: the tips that the nose filter sees, and the guesses that it passes on.
QUICK_TIPS, QUICK_GUESSES = 24, 12
MOST_HEADS = 3  # Trying every roll is costly, so a larger scan gets no more tips than this.


def _is_worth_trying(scene: Scene, best: Candidate, its_scene: Scene, is_a_unit: bool) -> bool:
    """Once a face has shown itself, the units are known. A wrong unit can make a whole scan a backdrop."""
    if best.likeness.is_face and is_a_unit:
        return scene is its_scene
    return scene.area_mm2 >= MIN_AREA_MM2


class Locator:
    def __init__(self, template: Template, prior: Prior, fitter: Fitter, candidates: CandidateFitter) -> None:
        self._candidates = candidates
        self._typical = Finder(prior, fitter)
        self._retruded = Finder(prior, fitter, retruded_face(template, prior, fitter))
        self._company = CompanyDetector(prior, fitter, candidates, self._typical, self._retruded)

    def search(self, surface: Surface, units: Units | None) -> Candidate:
        """Return the most face-like fit that can be found, which may be no face at all."""

        @cache
        def scene_at(mm_per_unit: float) -> Scene:
            mm = 1 / (mm_per_unit * surface.length)
            return Scene(without_backdrop(surface, mm).sample(SAMPLE_MM * mm), mm)

        area = float(surface.areas.sum()) * surface.length**2
        likely = likely_scales(area, units)
        plan = [(scale, attempt) for attempt in (self._quickly, self.thoroughly) for scale in likely]
        plan += [(scale, self._unscaled) for scale in other_scales(area, likely)]
        found: list[tuple[Candidate, Scene]] = []
        for scale, attempt in plan:
            if found and not _is_worth_trying(scene_at(scale), *found[0], scale in likely):
                continue
            found.append((attempt(scene_at(scale)), scene_at(scale)))
            found.sort(key=lambda pair: -pair[0].likeness.merit)
            likeness = found[0][0].likeness
            if likeness.is_sure or (attempt == self.thoroughly and likeness.is_face):
                break
        best, scene = found[0]
        # A child is often scanned on a parent's lap, and the parent's face must not be scored instead.
        if best.likeness.is_face and self._company.finds_another_face(surface, scene, best):
            raise Refused(
                "several_faces",
                "This scan shows more than one face. Crop it to the patient, or send it again with "
                "three or more landmarks on the patient's face.",
            )
        return best

    def thoroughly(self, scene: Scene) -> Candidate:
        best = self._at_every_roll(self._typical, scene, THOROUGH)
        return (
            best
            if best.likeness.is_sure
            else best_of([best, self._at_every_roll(self._retruded, scene, SECOND)])
        )

    def _quickly(self, scene: Scene) -> Candidate:
        patches = scene.fine.patches(scene.fine.tips[: round(QUICK_TIPS * scene.heads)])
        guesses = self._typical.likeliest(scene, patches, round(QUICK_GUESSES * scene.heads))
        return self._candidates.run(scene.cloud, self._typical.start(guesses[0]), BRISK)

    def _unscaled(self, scene: Scene) -> Candidate:
        return self._at_every_roll(self._typical, scene, UNSCALED)

    def _at_every_roll(self, finder: Finder, scene: Scene, effort: Effort) -> Candidate:
        tips = scene.fine.tips[: round(effort.tips * min(scene.heads, MOST_HEADS))]
        guesses, found = finder.at_every_roll(scene, scene.fine.patches(tips)), []
        for turn in range(min(effort.fits, len(guesses.misfit))):
            found.append(self._candidates.run(scene.cloud, finder.start(guesses[turn]), CAREFUL))
            if found[-1].likeness.is_sure:
                break
        return best_of(found)
