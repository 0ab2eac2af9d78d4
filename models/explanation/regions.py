"""The template's named regions, ranked by their share of the score."""

from collections.abc import Sequence

import numpy as np
import torch

from models.anatomy import REGIONS, listed, region_words
from models.explanation.local import LocalChange
from models.explanation.maps import Maps, dot
from models.geometry.mesh import Array
from models.geometry.pose import face_size
from models.geometry.template import Template
from models.result import Region

# About what registration can tell from nothing.
LEAST_WORTH_SAYING_MM = 1.0
# Local changes name a planted one more often than the gradient does, so they have most of the say.
# The gradient adds what is spread over the whole face, such as a small size.
LOCAL_PART = 0.7


def rank_regions(maps: Maps, changes: Sequence[LocalChange], template: Template) -> list[Region]:
    """Return the regions with any assessed surface, most unusual first.

    The score is shared out in two ways, which are blended: among local `changes` by the evidence for each,
    and among vertices by the positive terms of step × (face − expected face). A region's move is averaged
    with the same weights, so that it describes what earned the share.
    """
    labels, difference = template.regions.cpu().numpy(), maps.face_mm - maps.expected_mm
    out = dot(difference, maps.normals)
    sliding = difference - out[:, None] * maps.normals
    weights = (maps.evidence + 1e-15) * maps.assessed
    weights *= (1 - LOCAL_PART) / weights.sum()
    columns = (1, out, sliding[:, 0] * np.sign(maps.face_mm[:, 0]), sliding[:, 1])
    sums = np.stack([np.bincount(labels, weights * each, len(REGIONS)) for each in columns], 1)
    if changes:
        size = float(face_size(torch.from_numpy(maps.expected_mm)) / face_size(template.vertices_mm))
        local = torch.stack([torch.cat([c.places[:, None], c.moves_mm * size], 1) for c in changes])
        evidence = torch.stack([change.evidence for change in changes]) + 1e-9
        sums += LOCAL_PART * torch.tensordot(evidence / evidence.sum(), local, 1).cpu().numpy()
    shares, plain = sums[:, 0], np.bincount(labels, out * maps.assessed, len(REGIONS))
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    return [_region(REGIONS[i], shares[i] / shares.sum(), sums[i, 1:] / shares[i], plain[i]) for i in order]


def _region(name: str, share: float, move_mm: Array, plain_out: float) -> Region:
    out, aside, up = move_mm.tolist()
    words = describe(name, out, aside, up)
    # A chin can stand out from a small face and yet lie behind the expected one.
    if out * plain_out < 0 and abs(out) >= LEAST_WORTH_SAYING_MM:
        words = words.replace("than expected", "than the rest of the face suggests")
    return Region(name=name, share=round(share, 4), offset_mm=round(out, 2), direction=words)


def describe(name: str, out_mm: float, aside_mm: float, up_mm: float) -> str:
    """Say how a region differs: along its normal, away from the midline, and upward."""
    sideways = (
        ("closer to the midline", "further from the midline")
        if name.endswith(("_r", "_l"))
        else ("narrower", "wider")
    )
    choices = (
        (out_mm, ("less prominent", "more prominent")),
        (aside_mm, sideways),
        (up_mm, ("lower", "higher")),
    )
    least = max(LEAST_WORTH_SAYING_MM, max(abs(out_mm), abs(aside_mm), abs(up_mm)) / 2)
    words = [pair[mm > 0] for mm, pair in choices if abs(mm) >= least]
    label = region_words(name)
    if not words:
        return f"The {label} is close to expected"
    return f"The {label} is {listed(words)} than expected"
