"""Carries what a clinician said of a scan onto the template. Her word stands over every detector's."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from models.geometry.template import Template
from models.hints import Hints
from models.registration.fitting.surface import Surface

STROKES_AT_ONCE = 256


@dataclass(frozen=True)
class Painting:
    """(V,) masks, which do not overlap."""

    left_out: Tensor
    real: Tensor


def named(template: Template, hints: Hints) -> Tensor:
    nothing = torch.zeros_like(template.mirror, dtype=torch.bool)
    return template.region(*hints.leave_out) if hints.leave_out else nothing


def paint(template: Template, hints: Hints, surface: Surface, spots: Tensor) -> Painting:
    """`spots` are the (V, 3) places on the surface under the template's vertices.

    A stroke stands over a named region, and over an earlier stroke.
    """
    left_out = named(template, hints)
    real = torch.zeros_like(left_out)
    for start in range(0, len(hints.strokes), STROKES_AT_ONCE):
        strokes = hints.strokes[start : start + STROKES_AT_ONCE]
        centres = surface.from_scan(np.array([stroke.centre for stroke in strokes]))
        radii = spots.new_tensor([stroke.radius / surface.length for stroke in strokes])
        inside = torch.cdist(spots, centres, compute_mode="donot_use_mm_for_euclid_dist") < radii
        last = (inside * torch.arange(1, len(strokes) + 1, device=spots.device)).argmax(1)
        is_real = real.new_tensor([stroke.kind == "real" for stroke in strokes])[last]
        left_out, real = left_out.where(~inside.any(1), ~is_real), real.where(~inside.any(1), is_real)
    return Painting(left_out, real)
