"""Looks for a second face, once one has been found.

Every scan gets a glance at the tips that lie off the face. Each separate piece that could hold a face is
searched alone, where no neighbour blurs its nose. And a scan with surface where its subject's own head and
trunk cannot be is searched again without the face, as hard as a severely affected child's face needs.
"""

from collections.abc import Iterator

from torch import Tensor

from models.geometry.vectors import dot, rows
from models.registration.fitting import neighbours
from models.registration.fitting.fit import CAREFUL, Fit, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Surface
from models.registration.locating.candidates import Candidate, CandidateFitter
from models.registration.locating.scene import SAMPLE_MM, Patches, Scene
from models.registration.locating.search import Finder, Guesses

# In the template's frame, a head with its hair fits in this ellipsoid.
HEAD_CENTRE_MM, HEAD_RADII_MM = (0.0, 30.0, -80.0), (115.0, 165.0, 140.0)
# A guess that takes an ear for a nose is centred near one of these, in the skull, where no face can be.
EARS_MM, EAR_REACH_MM = ((-55.0, 20.0, -95.0), (55.0, 20.0, -95.0)), 22.0
# The trunk lies below the throat, and behind a plane that slopes forward from there down the chest.
THROAT_Y_MM, THROAT_Z_MM, CHEST_SLOPE = -60.0, -25.0, 0.4
MAX_BUST_MM2 = 2.6e5  # A head and shoulders.
MIN_FACE_MM2 = 5e3  # Half of a baby's face.
ON_FACE_MM = 6.0  # The lattice's vertices lie closer together than this.
# Two fits are of one face if this share of one lies this near the other, as a hollow print's walls do.
SAME_FACE_SHARE, SAME_FACE_MM = 0.4, 12.0
# One face between the typical and the retruded finds nearly all that either does.
GLANCE_RETRUSION = 0.7
GLANCE_TIPS, GLANCE_GUESSES = 24, 16  # For each head's worth of surface.
PIECE_EFFORT, SEARCH_EFFORT = 2, 3  # In glances.
MOST_PIECES = 4
EVERY_ROLL_TIPS = 48
# A guess on a face scores below this, and nearly every one on an ear or a collar above it.
PROMISING_MISFIT = 0.32
DOUBTFUL_MISFIT = 0.45  # The most severe faces score up to this.
LATE_GAIN = 0.1  # A guess gains no more than this in its last round.
MOST_FITS = 3


class CompanyDetector:
    def __init__(
        self, prior: Prior, fitter: Fitter, candidates: CandidateFitter, typical: Finder, retruded: Finder
    ) -> None:
        self._fitter, self._candidates, self._finders = fitter, candidates, (typical, retruded)
        self._between = Finder(
            prior, fitter, None if retruded.centre is None else GLANCE_RETRUSION * retruded.centre
        )
        self._probes = prior.probes

    def finds_another_face(self, surface: Surface, scene: Scene, face: Candidate) -> bool:
        own = _Footprint(self._fitter, face.fit)
        for part, starts in self._searches(surface, scene, own):
            for start in starts:
                if own.holds(self._spots(start)):
                    continue
                other = self._candidates.run(part.cloud, start, CAREFUL)
                if other.likeness.is_face and not own.holds(self._spots(other.fit)):
                    return True
        return False

    def _searches(
        self, surface: Surface, scene: Scene, own: "_Footprint"
    ) -> Iterator[tuple[Scene, Iterator[Fit]]]:
        glanced = _likeliest(self._between, scene, own, 1, PROMISING_MISFIT)
        yield scene, (start for start in glanced if not own.has_ear_under(start))
        for piece in _other_pieces(surface, scene, self._spots(own.fit)):
            for finder in self._finders:
                yield piece, _likeliest(finder, piece, own, PIECE_EFFORT, DOUBTFUL_MISFIT)
        if not _has_more_than_a_bust(scene, own.fit):
            return
        rest = Scene(scene.cloud.part(own.gaps_mm(scene.cloud.points) > ON_FACE_MM), scene.mm)
        for finder in self._finders:
            yield rest, _likeliest(finder, rest, own, SEARCH_EFFORT, DOUBTFUL_MISFIT)
        retruded, patches = self._finders[1], _patches(rest, own, EVERY_ROLL_TIPS)
        if len(patches.tips):
            yield rest, _promising(retruded, retruded.at_every_roll(rest, patches), DOUBTFUL_MISFIT)

    def _spots(self, fit: Fit) -> Tensor:
        return fit.placement.apply(rows(self._fitter.shape(fit.coefficients), self._probes))


class _Footprint:
    """The part of the surface that a fit lies on."""

    def __init__(self, fitter: Fitter, fit: Fit) -> None:
        self.fit, self._points_mm = fit, fitter.shape(fit.coefficients)
        self._index = neighbours.index(self._points_mm)

    def gaps_mm(self, points: Tensor) -> Tensor:
        points_mm = self.fit.placement.undo(points)
        steps = rows(self._points_mm, self._index.nearest(points_mm)[:, 0]) - points_mm
        return dot(steps, steps).sqrt()

    def has_ear_under(self, other: Fit) -> bool:
        centre_mm = self.fit.placement.undo(other.placement.translation[None])[0]
        return bool((centre_mm - centre_mm.new_tensor(EARS_MM)).norm(dim=1).min() < EAR_REACH_MM)

    def holds(self, points: Tensor) -> bool:
        return bool((self.gaps_mm(points) < SAME_FACE_MM).float().mean() > SAME_FACE_SHARE)


def _patches(scene: Scene, own: _Footprint, count: int) -> Patches:
    """Return the boldest tips off the face: `count` fine ones, and half as many coarse ones."""
    parts = []
    for voxels, wanted in ((scene.fine, count), (scene.coarse, count // 2)):
        tips = voxels.tips[: 2 * wanted]
        parts.append(voxels.patches(tips[own.gaps_mm(tips) > ON_FACE_MM][:wanted]))
    return Patches.joined(*parts)


def _likeliest(finder: Finder, scene: Scene, own: _Footprint, effort: int, limit: float) -> Iterator[Fit]:
    patches = _patches(scene, own, round(effort * GLANCE_TIPS * scene.heads))
    if len(patches.tips):
        count = round(effort * GLANCE_GUESSES * scene.heads)
        yield from _promising(finder, finder.likeliest(scene, patches, count, limit + LATE_GAIN), limit)


def _other_pieces(surface: Surface, scene: Scene, face: Tensor) -> Iterator[Scene]:
    """Yield the largest connected pieces of the scene, but for the one under the `face`'s points."""
    cloud = scene.cloud
    pieces = rows(surface.pieces(), rows(surface.triangles[:, 0], cloud.cells))
    sizes = pieces.bincount().index_fill(0, pieces[cloud.closest(face)].mode().values, 0)
    for piece in sizes.argsort(descending=True)[:MOST_PIECES].tolist():
        if sizes[piece] * SAMPLE_MM**2 >= MIN_FACE_MM2:
            yield Scene(cloud.part(pieces == piece), scene.mm)


def _promising(finder: Finder, guesses: Guesses, limit: float) -> Iterator[Fit]:
    for turn in range(min(MOST_FITS, int((guesses.misfit < limit).sum()))):
        yield finder.start(guesses[turn])


def _has_more_than_a_bust(scene: Scene, face: Fit) -> bool:
    points_mm = face.placement.undo(scene.fine.points)
    offsets = (points_mm - points_mm.new_tensor(HEAD_CENTRE_MM)) / points_mm.new_tensor(HEAD_RADII_MM)
    below_mm = THROAT_Y_MM - points_mm[:, 1]
    in_trunk = (below_mm > 0) & (points_mm[:, 2] < THROAT_Z_MM + CHEST_SLOPE * below_mm)
    elsewhere = ~in_trunk & (dot(offsets, offsets) > 1)
    return bool(scene.area_mm2 > MAX_BUST_MM2 or elsewhere.float().mean() * scene.area_mm2 > MIN_FACE_MM2)
