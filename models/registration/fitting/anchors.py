"""Landmarks that come with a scan: checked, then used to start and anchor the fit."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.mesh import Floats
from models.geometry.placement import Placement
from models.geometry.template import Template
from models.geometry.vectors import dot
from models.registration.fitting.fit import Anchors
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Surface
from models.result import Refused

OFF_SURFACE_MM = 5.0  # Allows a point in the middle of a small hole, such as an open eye.
MISMATCH_MM = 10.0  # Several times what raters differ by.
# These lie on broad curves, where protocols disagree by a centimetre.
VAGUE, VAGUE_MISMATCH_MM = ("g", "pg", "gn"), 16.0
TOLERANCE_MM = 1.0
CLEAR_FACE_TOLERANCE_MM = 2.5  # Where the features are plain to see, they say more than a click does.
SAMPLE_MM = 1.5


def blend_of(names: Sequence[str], template: Template, prior: Prior) -> Tensor:
    """Return the (L, N) weights that give landmarks from the lattice's vertices."""
    chosen = [LANDMARKS.index(name) for name in names]
    vertices, weights = template.landmark_vertices[chosen], template.landmark_weights[chosen]
    shares = (weights[..., None] * prior.cell_weights[vertices]).flatten(1)
    blend = shares.new_zeros(len(names), len(prior.lattice))
    return blend.scatter_add_(1, prior.cell_corners[vertices].flatten(1), shares)


def anchors_from(landmarks: dict[str, Floats], surface: Surface, template: Template, prior: Prior) -> Anchors:
    """Return anchors for three or more of LANDMARKS, as `read_landmarks` gives them."""
    names = [name for name in LANDMARKS if name in landmarks]
    blend = blend_of(names, template, prior)
    anchors = Anchors(
        tuple(names), blend, surface.from_scan(np.array([landmarks[name] for name in names])), TOLERANCE_MM
    )
    _require_on_surface(anchors, surface, blend @ prior.mean_mm)
    return anchors


def _require_on_surface(anchors: Anchors, surface: Surface, usual_mm: Tensor) -> None:
    mm = (anchors.targets - anchors.targets.mean(0)).norm() / (usual_mm - usual_mm.mean(0)).norm()
    steps, _ = surface.sample(SAMPLE_MM * float(mm) + 1e-9).nearest(anchors.targets)
    off = _named(anchors, ~(dot(steps, steps).sqrt() < OFF_SURFACE_MM * mm))
    if off:
        raise Refused(
            "landmarks_off_surface",
            f"These landmarks do not lie on the scan: {off}. A likely cause is LPS against RAS coordinates, "
            "which reverses x and y. Save them in the scan's own frame and units, or leave them out.",
        )


def require_agreement(anchors: Anchors, placement: Placement, lattice_mm: Tensor) -> None:
    """Refuse landmarks that lie far from where a fit to the surface puts them."""
    misses = (placement.undo(anchors.targets) - anchors.blend @ lattice_mm).norm(dim=1)
    limits = misses.new_tensor(
        [VAGUE_MISMATCH_MM if name in VAGUE else MISMATCH_MM for name in anchors.names]
    )
    if wrong := _named(anchors, misses > limits):
        raise Refused(
            "landmarks_mismatch",
            f"These landmarks are not where their names say: {wrong}. Left and right are the subject's own. "
            "Correct them, or leave them out.",
        )


def _named(anchors: Anchors, chosen: Tensor) -> str:
    return ", ".join(name for name, yes in zip(anchors.names, chosen.tolist(), strict=True) if yes)
