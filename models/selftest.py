"""Checks that a bundle's parts fit together and still compute what they did when it was trained."""

import torch
from torch import Tensor

from models.explanation.norms import Norms
from models.result import ModelManifest
from models.scoring.scorer import COLUMNS, Scorer
from models.template import LANDMARKS, REGIONS, Template

RIPPLE_MM, RIPPLE_LENGTH_MM = 2.0, 15.0
HIDDEN_ABOVE_MM = 50.0  # The top of the forehead.


def self_test(scorer: Scorer, manifest: ModelManifest) -> Tensor:
    """Return the (2, 6) scores of two rippled expected faces, one of them partly hidden. Neither is a person."""
    ages = [manifest.min_age, manifest.max_age]
    faces = torch.stack([scorer.expected_face(ages[0], "female"), scorer.expected_face(ages[1], "male")])
    faces = faces + RIPPLE_MM * torch.sin(faces.roll(1, -1) / RIPPLE_LENGTH_MM)
    heights = scorer.expected.template.vertices_mm[:, 1]
    assessed = torch.stack([heights.isfinite(), heights < HIDDEN_ABOVE_MM])
    scores = scorer.score_many(faces, assessed, ages, ["female", "male"])
    return torch.stack([scores[name].score for name in COLUMNS], 1)


def check_parts(template: Template, scorer: Scorer, norms: Norms, manifest: ModelManifest) -> None:
    """Raise ValueError for a fault that the self-test would not meet."""
    count = len(template.vertices_mm)
    tables = {
        "triangles": (template.triangles, (len(template.triangles), 3), count),
        "mirror map": (template.mirror, (count,), count),
        "regions": (template.regions, (count,), len(REGIONS)),
        "landmarks": (template.landmark_vertices, (len(LANDMARKS), 3), count),
    }
    for name, (indices, shape, limit) in tables.items():
        if (
            indices.shape != shape
            or indices.is_floating_point()
            or indices.min() < 0
            or indices.max() >= limit
        ):
            raise ValueError(f"the template's {name} must be {shape} indices below {limit}")
    if template.landmark_weights.shape != template.landmark_vertices.shape:
        raise ValueError("each landmark needs three weights")
    if norms.surface_sd.shape != (count,):
        raise ValueError("the norms are for another template")
    if (scorer.held_out.diff() < 0).any():
        raise ValueError("the calibration scores are not in order")
    if not 0 <= manifest.min_age <= manifest.max_age:
        raise ValueError("the range of ages is empty")
