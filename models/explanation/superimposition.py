"""Lays one visit's face on another's by the surface that has not changed.

Least squares would spread a moved chin over the whole face. This is least trimmed squares (Rousseeuw 1984)
of the distances along the normal, by concentration steps from several starts.
"""

import torch
from torch import Tensor

from models.explanation.surface import vertex_areas
from models.geometry.placement import PARAMETERS, Placement, motion_along
from models.geometry.pose import fit_rigid
from models.geometry.template import Template
from models.geometry.vectors import dot, unit

# At least this part of the surface is taken to be unchanged.
UNCHANGED = 0.5
STARTS = (
    ("forehead", "nose", "eye_r", "eye_l"),
    ("forehead", "eye_r", "eye_l", "cheek_r", "cheek_l"),
    ("forehead", "nose", "eye_r", "eye_l", "midface", "cheek_r"),
    ("forehead", "nose", "eye_r", "eye_l", "midface", "cheek_l"),
    ("nose", "midface", "cheek_r", "cheek_l", "mouth", "chin"),
)
CONCENTRATION_STEPS = 12
# Holds still a motion that the chosen surface cannot tell, such as a smooth forehead's turn about its centre.
RIDGE = 1e-4


def gaps_along_normals(template: Template, before_mm: Tensor, after_mm: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (V,) outward moves and their directions.

    Registered vertices slide along the skin. Along the mean of the two normals, a slide counts for nothing
    even where the skin curves (Rusinkiewicz 2019).
    """
    normals = unit(template.normals(torch.stack([before_mm, after_mm])).sum(0))
    return dot(after_mm - before_mm, normals), normals


def superimpose(
    template: Template, before_mm: Tensor, after_mm: Tensor, seen: Tensor, scaled: bool
) -> Placement:
    """Return the placement of `before_mm` on `after_mm`, which is rigid unless `scaled`."""
    areas = vertex_areas(template) * seen
    pose = fit_rigid(before_mm, after_mm, areas)
    placement = Placement(pose.rotation, pose.translation, areas.new_ones(()))
    starts = torch.stack([areas, *(areas * template.region(*names) for names in STARTS)])
    for _ in range(2):  # Each solves the problem as linear, about the last one's answer.
        gaps, normals = gaps_along_normals(template, placement.apply(before_mm), after_mm)
        slopes = motion_along(before_mm, normals @ placement.rotation) * placement.scale
        step = _trimmed_fit(slopes[:, : PARAMETERS if scaled else PARAMETERS - 1], gaps, areas, starts)
        placement = placement.stepped(torch.nn.functional.pad(step, (0, PARAMETERS - len(step))))
    return placement


def _trimmed_fit(slopes: Tensor, gaps: Tensor, areas: Tensor, weights: Tensor) -> Tensor:
    """Return the (P,) step that best closes the smaller (V,) gaps, from each of (S, V) first weights."""
    ridge = (RIDGE * areas @ slopes.square()).diag()
    for _ in range(CONCENTRATION_STEPS):
        weighted = slopes.T * weights[:, None]
        steps = torch.linalg.solve(weighted @ slopes + ridge, weighted @ gaps)
        squares = (gaps - steps @ slopes.T).square()
        weights = areas * (squares <= area_quantile(squares, areas, UNCHANGED)[:, None])
    best: Tensor = steps[((weights * squares).sum(1) / weights.sum(1)).argmin()]
    return best


def area_quantile(values: Tensor, areas: Tensor, part: float) -> Tensor:
    """Return the value that (..., V) values do not pass over this part of the area."""
    ordered, order = values.sort()
    # Summed as integers, which a GPU does repeatably.
    running = (areas * 1000).long()[order].cumsum(-1)
    return ordered.gather(-1, (running < part * running[..., -1:]).sum(-1, keepdim=True))[..., 0]
