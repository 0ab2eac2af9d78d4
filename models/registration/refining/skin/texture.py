"""Measures of the scan's relief above the fit."""

import torch
from torch import Tensor

from models.geometry.graph import Graph
from models.geometry.vectors import rows

OFF_MM = 1.3  # The fit comes nearer than this to ordinary skin.
# A step rises this much, or this part of its whole height, between neighbours 2 mm apart.
STEP_MM, STEP_SHARE = 4.5, 0.45


def roughness(graph: Graph, heights_mm: Tensor, seen: Tensor, passes: int) -> Tensor:
    """Return the (V,) local RMS of the relief that smoothing removes, from the `seen` vertices."""
    weights = seen.float()
    sums, support = graph.blur(torch.stack([weights * heights_mm, weights], 1), passes).unbind(1)
    grain = weights * (heights_mm - sums / support.clamp(min=1e-6))
    return graph.blur(grain.square(), passes).sqrt()


def has_step(graph: Graph, heights_mm: Tensor, part: Tensor) -> bool:
    rises = (rows(heights_mm, graph.ends) - rows(heights_mm, graph.starts))[part[graph.starts]]
    return bool(rises.max() > (STEP_SHARE * heights_mm[part].max()).clamp(OFF_MM, STEP_MM))
