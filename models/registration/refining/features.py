"""Places the corners of the mouth and eyes from the surface itself, and slides the fit onto them.

The fit weighs a whole face against its prior, so it stops short of an unusually wide or narrow mouth or
eye. Here each corner is looked for alone, by the pattern of grooves and ridges round it. With r(d) the
correlation between the expected curvature and the scan's at a shift d, the corner moves by the mean of

    p(d) ~ (1 - r(d)^2)^(-n / 2) N(d; 0, S),

the posterior of a match of unknown contrast in n independent samples. Unlike the best match, that mean
changes smoothly with the scan, and stays with the fit in any direction in which the surface shows nothing.
"""

from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.placement import Placement
from models.geometry.template import Template
from models.geometry.vectors import rows, unit
from models.registration.fitting import gaps
from models.registration.fitting.fit import Anchors
from models.registration.fitting.gaps import Gaps
from models.registration.fitting.surface import Cloud
from models.registration.refining.detail import DenseFit
from models.registration.refining.features_patches import HALF_HEIGHT, HALF_WIDTH, SHAPE, Patches


@dataclass(frozen=True)
class Feature:
    """How a pair of landmarks is found. Pairs of lengths are upward, then outward from the midline."""

    window_centre_mm: tuple[float, float]  # From the landmark, of the Gaussian window that is compared.
    window_mm: tuple[float, float]
    doubt_mm: tuple[float, float]  # How far the fit may be out, as a standard deviation.
    fitted_share: float  # Of the expected curvature, this part is the fit's and the rest the template's.
    reach_mm: float  # How far from the landmark the mesh follows it.


FEATURES = {
    # The end of the groove between the lips. A fit can draw its own groove on past its corner, so the
    # pattern is mostly the template's. Eyelids differ more between people, so the fit's own count for more.
    "ch": Feature((0.0, -2.0), (3.5, 5.0), (1.2, 2.5), 0.15, 26.0),
    # The end of the lower lid's edge. The upper lid's is often lost in lashes, or under a fold.
    "ex": Feature((-3.5, -0.5), (2.5, 3.5), (1.0, 2.0), 0.5, 17.0),
    # The pit between the eyeball and the nose.
    "en": Feature((0.0, 0.0), (2.0, 2.5), (1.0, 2.0), 1.0, 13.0),
}
WINDOW_HALF_HEIGHT, WINDOW_HALF_WIDTH = 6, 7  # The rest of a patch is room for the search.
SAMPLES = 10.0  # n: about as many blurs' widths as a window holds.
EXPLAINED = 0.9  # No pattern explains more of a real surface's variance, which keeps p(d) from a spike.
FLAT_PER_MM = 0.01  # Curvature that varies by less than this is no pattern.
# Trust in a match grows from none to full over these ranges: of the best correlation, and of the part
# of the window that is skin. So a smoothed scan, a beard or a hole leaves the corner with the fit.
CORRELATION, SKIN = (0.35, 0.6), (0.75, 0.95)
FAR_MM = (2.0, 3.5)  # N(d; 0, S) holds back so long a shift, so it earns a second look from where it ended.


class FeatureFinder:
    def __init__(self, template: Template, features: dict[str, Feature] = FEATURES) -> None:
        self._names = [f"{stem}_{side}" for stem in features for side in "rl"]
        vertices = template.vertices_mm
        centres = template.landmarks(vertices)[[LANDMARKS.index(name) for name in self._names]]
        middles, widths, doubts, shares, reaches = (
            vertices.new_tensor([getattr(each, field.name) for each in features.values() for _ in "rl"])
            for field in fields(Feature)
        )
        self._patches = Patches.of(template, centres)
        self._usual = self._patches.curvature(self._patches.sample(vertices))
        self._fitted_shares = shares[:, None, None]
        window = _steps(WINDOW_HALF_HEIGHT, WINDOW_HALF_WIDTH).to(vertices)
        self._windows = _log_gaussian(window - middles[:, None], widths).softmax(1)
        shifts = _steps(HALF_HEIGHT - WINDOW_HALF_HEIGHT, HALF_WIDTH - WINDOW_HALF_WIDTH).to(vertices)
        self._log_priors = _log_gaussian(shifts, doubts)
        self._spots, self._unshifted = _indices(shifts), _indices(window)
        self._views = _indices(shifts[:, None] + window)
        follows = (1 - ((vertices[:, None] - centres).norm(dim=2) / reaches).square()).clamp(min=0).square()
        self._moved = follows.any(1).nonzero()[:, 0]
        self._follows = follows[self._moved]

    def slide(
        self, cloud: Cloud, placement: Placement, dense: DenseFit, assessed: Tensor, given: Anchors | None
    ) -> DenseFit:
        """Return the fit with its corners where the scan shows them. Those that were `given` stay."""
        free = dense.points.new_tensor([given is None or name not in given.names for name in self._names])
        shifts = self._shifts_mm(cloud, placement, dense, assessed) * free[:, None]
        dense = self._shifted_by(shifts, cloud, placement, dense)
        unfinished = _ramp(shifts.norm(dim=1, keepdim=True), *FAR_MM)
        if not unfinished.any():
            return dense
        shifts = self._shifts_mm(cloud, placement, dense, assessed) * unfinished
        return self._shifted_by(shifts, cloud, placement, dense)

    def _shifted_by(self, shifts_mm: Tensor, cloud: Cloud, placement: Placement, dense: DenseFit) -> DenseFit:
        moved = self._moved
        points = rows(dense.points, moved) + self._follows @ shifts_mm
        there = gaps.measure(
            cloud, placement, points, rows(dense.normals, moved), dense.gaps.height_mm[moved]
        )
        merged = {
            each.name: getattr(dense.gaps, each.name).index_copy(0, moved, getattr(there, each.name))
            for each in fields(Gaps)
        }
        return replace(dense, points=dense.points.index_copy(0, moved, points), gaps=Gaps(**merged))

    def _shifts_mm(self, cloud: Cloud, placement: Placement, dense: DenseFit, assessed: Tensor) -> Tensor:
        patches, count = self._patches, len(self._names)
        known = [dense.points, dense.normals, dense.gaps.height_mm[:, None], assessed[:, None].float()]
        fitted, normals, heights, skin = patches.sample(torch.cat(known, 1)).split([3, 3, 1, 1], 1)
        normals = unit(normals)
        found = gaps.measure(cloud, placement, fitted, normals, heights[:, 0])
        surface = fitted + found.height_mm[:, None] * normals
        expected = self._usual.lerp(patches.curvature(fitted), self._fitted_shares).flatten(1)
        pattern = self._standardised(expected[:, self._unshifted])
        matches = self._correlations(patches.curvature(surface).flatten(1), pattern)
        # A lopsided pattern does not match itself evenly on both sides, and that is no shift.
        chances = self._posterior(matches) - self._posterior(self._correlations(expected, pattern))
        shifts: Tensor = (chances[:, None] @ surface.view(count, -1, 3)[:, self._spots])[:, 0]
        seen = (skin[:, 0] * (found.miss < 1)).view(count, -1)[:, self._unshifted]
        trust = _ramp(matches.amax(1), *CORRELATION) * _ramp((seen * self._windows).sum(1), *SKIN)
        return (shifts * trust[:, None]).nan_to_num(0, 0, 0)

    def _standardised(self, values: Tensor) -> Tensor:
        centred = values - (values * self._windows).sum(1, keepdim=True)
        return centred * (centred.square() * self._windows).sum(1, keepdim=True).rsqrt()

    def _correlations(self, curvatures: Tensor, pattern: Tensor) -> Tensor:
        """Return the (P, shifts) correlations, weighted by the windows."""
        views = rows(curvatures.T.contiguous(), self._views).permute(2, 0, 1).contiguous()
        means, products = (views @ torch.stack([self._windows, self._windows * pattern], 2)).unbind(2)
        variances = (views.square() @ self._windows[..., None])[..., 0] - means.square()
        return products * (variances.clamp(min=0) + FLAT_PER_MM**2).rsqrt()

    def _posterior(self, correlations: Tensor) -> Tensor:
        unexplained = 1 - EXPLAINED * correlations.clamp(0, 1).square()
        return (self._log_priors - SAMPLES / 2 * unexplained.log()).softmax(1)


def _steps(half_height: int, half_width: int) -> Tensor:
    return torch.cartesian_prod(*(torch.arange(-half, half + 1) for half in (half_height, half_width)))


def _indices(steps: Tensor) -> Tensor:
    """Return where (..., 2) steps from a patch's centre lie in it, when its rows are laid end to end."""
    return ((steps[..., 0] + HALF_HEIGHT) * SHAPE[1] + steps[..., 1] + HALF_WIDTH).long()


def _log_gaussian(steps: Tensor, deviations: Tensor) -> Tensor:
    return -(steps / deviations[:, None]).square().sum(2) / 2


def _ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)
