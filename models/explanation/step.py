"""The headline score's gradient as a step in millimetres (Bannister et al. 2022, section 2.8).

The plain gradient g is the shortest way to a lower score. It rings, because controls vary smoothly: it
pushes one way on a bulge and the other way all round it and on the far cheek. The likeliest way is Σ g,
the gradient smoothed by the controls' own covariance, and that follows the bulge itself. Σ is known only
at the scorer's probes, so Σ g is carried to the whole template as its projection on a few smooth fields
F: Fᵀ c, with (A Λ Aᵀ) c = F g, where A is the fields' evidence and Λ the inverse of Σ.

Controls lack the very change that makes a face unusual, so Σ g spreads it thin. Each local change f that
is found, with probability p, therefore adds p f fᵀ to Σ.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.linalg import splu
from torch import Tensor

from models.explanation.local import LocalChange, local_search
from models.geometry import mesh
from models.geometry.template import Template
from models.scoring.scorer import Assessment, Scorer

# Enough to hide the probes' spacing and a scanner's noise, and still tell one lip from the other.
SMOOTHING_MM = 6.0
# The gradient points at the most unusual feature alone, so a face with several needs a leg for each.
# Each leg costs another assessment, which only a high score is worth.
MOST_LEGS, ANOTHER_LEG_SD, ARRIVED_SD = 3, 2.0, 1.0
# A face below the median needs no step, and a fine detail only a tiny one. These least lengths, by score,
# give the first a faint direction, and keep a flagged face's map from looking blank.
SCORES_SD, LEAST_STEPS_MM = (0.0, 3.0), (0.3, 2.0)
# Keeps the projection steady when two fields are nearly the same.
RIDGE = 1e-3


@dataclass(frozen=True)
class Step:
    step_mm: Tensor  # (V, 3): the face minus this is a more typical one
    changes: list[LocalChange]


class Smoother:
    """Diffuses (V, K) fields over the template: two solves of (I + t L) u = f, for graph Laplacian L."""

    def __init__(self, template: Template) -> None:
        vertices, triangles = template.vertices_mm.cpu().numpy(), template.triangles.cpu().numpy()
        edge_mm = np.linalg.norm(vertices[triangles[:, 0]] - vertices[triangles[:, 1]], axis=1).mean()
        # With six neighbours, each solve adds a variance of 3 t edge² along each axis.
        time = (SMOOTHING_MM / edge_mm) ** 2 / 6
        laplacian = mesh.laplacian(mesh.adjacency(triangles, len(vertices)))
        system = (scipy.sparse.eye_array(len(vertices)) + time * laplacian).tocsc()
        self._factors = splu(system, permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True})

    def __call__(self, fields: Tensor) -> Tensor:
        once = self._factors.solve(fields.cpu().double().numpy())
        return torch.from_numpy(self._factors.solve(once)).to(fields)


_smoother = lru_cache(maxsize=2)(Smoother)


def find_step(
    template: Template,
    scorer: Scorer,
    face_mm: Tensor,
    assessed: Tensor,
    assessment: Assessment,
) -> Step:
    """Follow the gradient down to the controls' median, in at most MOST_LEGS straight lines."""
    direction, changes = _direction(template, scorer, face_mm, assessment)
    step, score = direction * assessment.step_to_median(direction), assessment.headline.score
    for _ in range(MOST_LEGS - 1 if score > ANOTHER_LEG_SD else 0):
        there = scorer.assess(face_mm - step, assessed, assessment.reference)
        if there.headline.score <= ARRIVED_SD:
            break
        onward, _ = _direction(template, scorer, face_mm - step, there)
        step = step + onward * there.step_to_median(onward)
    least_mm = float(np.interp(score, SCORES_SD, LEAST_STEPS_MM))
    if step.norm(dim=1).max() < least_mm:
        step = least_mm * (_longest_one(step) if step.any() else direction)
    return Step(step, changes)


def _direction(
    template: Template, scorer: Scorer, face_mm: Tensor, assessment: Assessment
) -> tuple[Tensor, list[LocalChange]]:
    comparison, discount, assessed = (
        assessment.comparison,
        assessment.discount,
        assessment.comparison.assessed,
    )
    changes = local_search(template, scorer)(discount(discount.reading.evidence.detach()), assessed)

    difference = (face_mm - assessment.expected_mm) * assessed[:, None]
    smooth = _smoother(template)(torch.cat([assessment.gradient, difference], 1)).split(3, 1)
    growth = assessment.expected_mm - assessment.expected_mm.mean(0)
    fields = torch.stack([*smooth, growth, *(change.displacement_mm for change in changes)])
    fields = _longest_one(fields)
    evidence = discount(torch.stack([comparison.evidence(field) for field in fields]))
    gram = scorer.variation.precision(evidence) @ evidence.T
    slopes = (fields * assessment.gradient).sum((1, 2))
    amounts = torch.linalg.solve(gram + (RIDGE * gram.diag() + 1e-9).diag(), slopes)
    direction = torch.tensordot(amounts, fields, 1)
    for change in changes:
        shape, probability = change.displacement_mm, -torch.expm1(-change.evidence)
        direction += probability * (shape * assessment.gradient).sum().relu() * shape
    return _longest_one(direction), changes


def _longest_one(fields: Tensor) -> Tensor:
    """Scale (..., V, 3) fields so that each moves its furthest vertex by 1."""
    return fields / fields.square().sum(-1, keepdim=True).amax(-2, keepdim=True).sqrt().clamp_min(1e-20)
