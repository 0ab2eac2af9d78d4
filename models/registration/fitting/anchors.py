"""Landmarks that come with a scan: checked, then used to start and anchor the fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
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
from models.scan.landmarks import MIN_LANDMARKS

OFF_SURFACE_MM = 5.0  # Allows a point in the middle of a small hole, such as an open eye.
MISMATCH_MM = 10.0  # Several times what raters differ by.
# These lie on broad curves, where protocols disagree by a centimetre.
VAGUE, VAGUE_MISMATCH_MM = ("g", "pg", "gn"), 16.0
TOLERANCE_MM = 1.0
CLEAR_FACE_TOLERANCE_MM = 2.5  # Where the features are plain to see, they say more than a click does.
SAMPLE_MM = 1.5
REACH_MM = 150.0  # From the middle of any landmarks, this takes in the whole face.
# Points fix a pose if they spread this far, as an RMS, along their line and across it.
MIN_LENGTH_MM, MIN_BREADTH_MM = 12.0, 3.0


def blend_of(names: Sequence[str], template: Template, prior: Prior) -> Tensor:
    """Return the (L, N) weights that give landmarks from the lattice's vertices."""
    chosen = [LANDMARKS.index(name) for name in names]
    vertices, weights = template.landmark_vertices[chosen], template.landmark_weights[chosen]
    shares = (weights[..., None] * prior.cell_weights[vertices]).flatten(1)
    blend = shares.new_zeros(len(names), len(prior.lattice))
    return blend.scatter_add_(1, prior.cell_corners[vertices].flatten(1), shares)


def anchors_from(landmarks: dict[str, Floats], surface: Surface, template: Template, prior: Prior) -> Anchors:
    """Return anchors for some of LANDMARKS, given in the scan's own frame and units."""
    names = [name for name in LANDMARKS if name in landmarks]
    targets = surface.from_scan(np.array([landmarks[name] for name in names]))
    return Anchors(tuple(names), blend_of(names, template, prior), targets, TOLERANCE_MM)


def with_sides_exchanged(anchors: Anchors, template: Template, prior: Prior) -> Anchors:
    other = {"_l": "_r", "_r": "_l"}
    names = tuple(name[:-2] + other.get(name[-2:], name[-2:]) for name in anchors.names)
    return replace(anchors, names=names, blend=blend_of(names, template, prior))


def fix_a_pose(anchors: Anchors, prior: Prior) -> bool:
    """Whether the points lie far enough apart, and far enough out of line, to say how the face lies."""
    usual_mm = anchors.blend @ prior.mean_mm
    if len(usual_mm) < MIN_LANDMARKS:
        return False
    length, breadth, _ = (torch.linalg.svdvals(usual_mm - usual_mm.mean(0)) / len(usual_mm) ** 0.5).tolist()
    return bool(length >= MIN_LENGTH_MM and breadth >= MIN_BREADTH_MM)


def scale_of(anchors: Anchors, prior: Prior) -> float:
    """Return the surface's length to a millimetre of the template, as two or more points tell it."""
    usual_mm, targets = anchors.blend @ prior.mean_mm, anchors.targets
    return float((targets - targets.mean(0)).norm() / (usual_mm - usual_mm.mean(0)).norm())


def require_on_surface(anchors: Anchors, surface: Surface, mm: float) -> None:
    near = surface.within(anchors.targets.median(0).values, REACH_MM * mm)
    steps, _ = near.sample(SAMPLE_MM * mm + 1e-9).nearest(anchors.targets)
    if off := _named(anchors, ~(dot(steps, steps).sqrt() < OFF_SURFACE_MM * mm)):
        raise Refused(
            "landmarks_off_surface",
            f"These landmarks do not lie on the scan: {off}. A likely cause is LPS against RAS coordinates, "
            "which reverses x and y, or an export that is a mirror image of what they were placed on. "
            "Save them in the scan's own frame and units, or leave them out.",
        )


def misplaced(anchors: Anchors, placement: Placement, lattice_mm: Tensor) -> str:
    """Name the landmarks that lie far from where a fit to the surface puts them."""
    misses = (placement.undo(anchors.targets) - anchors.blend @ lattice_mm).norm(dim=1)
    limits = [VAGUE_MISMATCH_MM if name in VAGUE else MISMATCH_MM for name in anchors.names]
    return _named(anchors, misses > misses.new_tensor(limits))


def _named(anchors: Anchors, chosen: Tensor) -> str:
    return ", ".join(name for name, yes in zip(anchors.names, chosen.tolist(), strict=True) if yes)
