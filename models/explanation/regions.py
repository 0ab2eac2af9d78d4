"""The template's named regions, ranked by their share of the score."""

from collections.abc import Sequence

import numpy as np
import torch

from models.explanation.local import LocalChange
from models.explanation.maps import Maps, dot
from models.explanation.measurements import face_size
from models.explanation.render import Array
from models.result import Region
from models.template import REGIONS, Template

LABELS = {"eye_r": "right eye", "eye_l": "left eye", "cheek_r": "right cheek", "cheek_l": "left cheek"}
# About what registration can tell from nothing.
LEAST_WORTH_SAYING_MM = 1.0
# Local changes name a planted one more often than the gradient does, so they have most of the say.
# The gradient adds what is spread over the whole face, such as a small size.
LOCAL_PART = 0.7


def rank_regions(maps: Maps, changes: Sequence[LocalChange], template: Template) -> list[Region]:
    """Return the regions with any assessed surface, most unusual first.

    The score is shared out in two ways, which are blended: among local `changes` by the t² of each, and
    among vertices by the positive terms of gradient × (face − expected face). A region's offset is averaged
    with the same weights, so that it describes what earned the share.
    """
    size = float(face_size(torch.from_numpy(maps.expected_mm)) / face_size(template.vertices_mm))
    labels, difference = template.regions.cpu().numpy(), maps.face_mm - maps.expected_mm
    parts = [(_shared(maps.evidence, maps.assessed) * (1 - LOCAL_PART), difference)]
    total = sum(change.t**2 for change in changes)
    for change in changes:
        if change.t:
            field = change.displacement_mm.cpu().numpy()
            # The fourth power credits a change to the region that holds its crest.
            crest = _shared(dot(field, field) ** 2, maps.assessed)
            parts.append((crest * LOCAL_PART * change.t**2 / total, field * size))
    weights = np.sum([weight for weight, _ in parts], 0)
    weighted = np.sum([weight[:, None] * field for weight, field in parts], 0)
    outward = dot(weighted, maps.normals)
    sliding = weighted - outward[:, None] * maps.normals
    sums = (
        outward,
        sliding[:, 0] * np.sign(maps.face_mm[:, 0]),
        sliding[:, 1],
        weights * dot(difference, maps.normals),
    )
    shares, *moves = (np.bincount(labels, each, len(REGIONS)) for each in (weights, *sums))

    regions = []
    for index in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]:
        name, (out, aside, up, plain) = REGIONS[index], (float(move[index] / shares[index]) for move in moves)
        words = describe(name, out, aside, up)
        # A chin can stand out from a small face and yet lie behind the expected one.
        words += " from the rest of the face" if out * plain < 0 and abs(out) >= LEAST_WORTH_SAYING_MM else ""
        share = round(float(shares[index] / shares.sum()), 4)
        regions.append(Region(name=name, share=share, offset_mm=round(out, 2), direction=words))
    return regions


def _shared(values: Array, assessed: Array) -> Array:
    """Return weights that add up to 1 and are positive exactly where assessed."""
    weights = (values.astype(np.float64) + 1e-15) * assessed
    shared: Array = weights / weights.sum()
    return shared


def describe(name: str, out_mm: float, aside_mm: float, up_mm: float) -> str:
    """Say how a region differs: along its normal, away from the midline, and upward."""
    sideways = (
        ("closer to the midline", "further from the midline") if name in LABELS else ("narrower", "wider")
    )
    choices = (
        (out_mm, ("less prominent", "more prominent")),
        (aside_mm, sideways),
        (up_mm, ("lower", "higher")),
    )
    least = max(LEAST_WORTH_SAYING_MM, max(abs(out_mm), abs(aside_mm), abs(up_mm)) / 2)
    words = [pair[mm > 0] for mm, pair in choices if abs(mm) >= least]
    label = LABELS.get(name, name)
    if not words:
        return f"The {label} is close to expected"
    listed = " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
    return f"The {label} is {listed} than expected"
