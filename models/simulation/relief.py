"""Smooth random displacement: the part of a real face that a hundred modes cannot make.

Without it, every real face lies off the simulated population's manifold, and is flagged.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.bumps import bump_heights
from models.geometry.mesh import farthest_points
from models.geometry.template import Template

# Bumps this many widths apart overlap enough that their sum shows no lattice.
BUMP_SPACING = 1.4
FEATURE_REACH_MM, GLOBE_MM = 12.0, 11.0
# Real faces differ less down the middle than at the sides. A layer at least this wide is scaled to match,
# from the first gain on the midline to the second this far from it.
BROAD_MM, MIDDLE_GAIN, SIDE_GAIN, SIDE_MM = 20.0, 0.35, 1.45, 70.0
BROW_HEIGHT_MM = 14.0  # Above the upper lid and the eye's outer corner.


@dataclass(frozen=True)
class Layer:
    """Gaussian bumps of one width. Amplitudes are root mean square."""

    width_mm: float
    skin_mm: float  # along the normal, on the forehead and cheeks
    feature_mm: float  # along the normal, round the brows, eyes, nose and mouth
    skin_shift_mm: float  # along each of x, y and z, as bone carries the skin
    feature_shift_mm: float


@dataclass(frozen=True)
class Relief:
    """The amplitudes follow a maximum-likelihood fit of such layers to nine real adults."""

    layers: tuple[Layer, ...] = (
        Layer(48.0, 0.0, 0.0, 1.05, 1.05),
        Layer(24.0, 0.0, 0.0, 0.72, 0.72),
        Layer(12.0, 0.22, 0.25, 0.52, 0.62),
        Layer(6.0, 0.16, 0.32, 0.0, 0.54),
        Layer(3.0, 0.04, 0.22, 0.0, 0.0),
    )
    globes_mm: float = 1.1  # The SD of how far an eye stands out of its socket, which the modes understate.
    asymmetric: float = 0.15  # The part of the variance that differs between left and right.
    # People and scanners differ in roughness. With one amplitude for all, a residual score would have so
    # narrow a spread that any real scan would fall outside it.
    log_amplitude_sd: float = 0.1

    def draw(self, template: Template, count: int, generator: torch.Generator) -> Tensor:
        """Return (count, V, 3) displacements for faces of the template's size."""
        normals, near = template.normals(template.vertices_mm), _near_features(template)
        outward, shift = torch.zeros(count, len(normals)), torch.zeros(count, 3, len(normals))
        aside = MIDDLE_GAIN + (SIDE_GAIN - MIDDLE_GAIN) * (template.vertices_mm[:, 0] / SIDE_MM).square()
        for layer in self.layers:
            bumps = _bumps(template, layer.width_mm)
            height = layer.skin_mm + near * (layer.feature_mm - layer.skin_mm)
            outward += height * (torch.randn(count, len(bumps), generator=generator) @ bumps)
            if layer.feature_shift_mm:
                reach = layer.skin_shift_mm + near * (layer.feature_shift_mm - layer.skin_shift_mm)
                reach = reach * aside if layer.width_mm >= BROAD_MM else reach
                shift += reach * (torch.randn(count, 3, len(bumps), generator=generator) @ bumps)
        shift[:, 2] += self.globes_mm * torch.randn(count, 2, generator=generator) @ _globes(template)
        field = shift.mT + outward[..., None] * normals
        alike, unlike = ((1 - self.asymmetric) / 2) ** 0.5, (self.asymmetric / 2) ** 0.5
        field = (alike + unlike) * field + (alike - unlike) * template.mirrored(field)
        amplitude = (self.log_amplitude_sd * torch.randn(count, 1, 1, generator=generator)).exp()
        relief: Tensor = amplitude * field
        return relief


def _near_features(template: Template) -> Tensor:
    """Return (V,) weights: 1 at the landmarks and brows, fading to 0 on plain skin, as at the glabella."""
    places = dict(zip(LANDMARKS, template.landmarks(template.vertices_mm), strict=True))
    del places["g"]
    brows = [places[name] + torch.tensor([0, BROW_HEIGHT_MM, 0]) for name in ("ps_l", "ps_r", "ex_l", "ex_r")]
    gaps = torch.cdist(template.vertices_mm, torch.stack([*places.values(), *brows])).amin(1)
    return torch.exp(-0.5 * (gaps / FEATURE_REACH_MM).square())


def _globes(template: Template) -> Tensor:
    """Return (2, V) bumps, one over each eye."""
    at = dict(zip(LANDMARKS, template.landmarks(template.vertices_mm), strict=True))
    centres = torch.stack([(at[f"ps_{side}"] + at[f"pi_{side}"]) / 2 for side in "rl"])
    return bump_heights(template.vertices_mm, centres, GLOBE_MM)


@lru_cache(maxsize=8)
def _bumps(template: Template, width_mm: float) -> Tensor:
    """Return (C, V) bumps whose sum, under N(0, 1) weights, has unit variance at every vertex."""
    vertices = template.vertices_mm
    a, b, c = vertices[template.triangles].unbind(1)
    area = float(torch.linalg.cross(b - a, c - a).norm(dim=1).sum()) / 2
    count = int(area / (BUMP_SPACING * width_mm) ** 2) + 10
    points = vertices.double().numpy()
    centres = vertices[farthest_points(points, np.zeros((1, 3)), min(count, len(points)))]
    bumps = torch.cat([bump_heights(vertices, some, width_mm) for some in centres.split(50)])
    unit: Tensor = bumps / bumps.norm(dim=0)
    return unit
