"""Tells shut eyelids from open ones, by the profile down the middle of each eye.

An open eye lies in a recess: the lower lid stands out below it, and the upper lid above it. A shut eye has
the opposite profile, with the dome of the upper lid above a groove where the lids meet. So the sign is the
profile's convexity just above the canthi, less its convexity just below them. A bulging eye adds to both.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.anatomy import LANDMARKS, SIDES
from models.geometry.template import Template
from models.registration.registration import Registration


@dataclass(frozen=True)
class LidSettings:
    # Where the profile is sampled, above the line between the canthi and at the template's size: the cheek,
    # the lower lid's margin, the middle of the opening, and the upper lid.
    heights_mm: tuple[float, ...] = (-9.0, -3.0, 3.0, 9.0)
    sample_sds_mm: tuple[float, float] = (4.0, 1.2)  # Each sample's Gaussian, across the eye and up it.
    least_dome_mm: float = -0.5  # A deeper recess is an open eye, whatever lies below it.
    least_seen: float = 0.7  # A scanner sees a shut lid, so a hole in the middle of the eye means open.
    # The fit finds a sharp lid margin wherever it lies. Open eyes get up to 0.12 of its `eyes_shut` shape.
    least_strength: float = 0.22
    wink_mm: float = 2.5  # One eye alone is shut if its sign exceeds the other's by this much.


SETTINGS = LidSettings()


def shut_eyes(template: Template, registration: Registration) -> tuple[str, ...]:
    """Return the sides, `r` and `l`, whose lids seem to be shut."""
    signs, domes, seen = torch.stack([_profile(template, registration, side) for side in SIDES], 1).cpu()
    if (seen < SETTINGS.least_seen).any():
        return ()
    domed = (signs > 0) & (domes > SETTINGS.least_dome_mm)
    if domed.sum() == 1 and (signs[0] - signs[1]).abs() > SETTINGS.wink_mm:
        return tuple(side for side, shut in zip(SIDES, domed.tolist(), strict=True) if shut)
    fitted = registration.expression.get("eyes_shut", 0) > SETTINGS.least_strength
    return tuple(SIDES) if fitted or (signs.mean() > 0 and domes.mean() > SETTINGS.least_dome_mm) else ()


def _profile(template: Template, registration: Registration, side: str) -> Tensor:
    """Return one eye's sign, the convexity of its middle, and the fraction of that which was assessed."""
    canthi = [LANDMARKS.index(name) for name in (f"en_{side}", f"ex_{side}", "ex_r", "ex_l")]
    own, usual = (template.landmarks(face)[canthi] for face in (registration.face_mm, template.vertices_mm))
    points = (registration.face_mm - own[:2].mean(0)) * (usual[2].dist(usual[3]) / own[2].dist(own[3]))
    centres = points.new_tensor([(0, height) for height in SETTINGS.heights_mm])
    offsets = (points[:, :2] - centres[:, None]) / points.new_tensor(SETTINGS.sample_sds_mm)
    sideways, upward = offsets.square().unbind(2)
    weights = (-(sideways + upward) / 2).softmax(1)
    _, up, forward = (weights @ points).T
    chords = forward[:2].lerp(forward[2:], (up[1:3] - up[:2]) / (up[2:] - up[:2]))
    below, above = forward[1:3] - chords
    return torch.stack([above - below, above, weights[2] @ registration.assessed.to(weights)])
