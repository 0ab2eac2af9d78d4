"""The template's named regions, ranked by their share of the score."""

import numpy as np

from models.explanation.maps import Maps
from models.explanation.render import Array
from models.result import Region
from models.template import REGIONS

LABELS = {"eye_r": "right eye", "eye_l": "left eye", "cheek_r": "right cheek", "cheek_l": "left cheek"}
# About what registration can tell from nothing.
LEAST_WORTH_SAYING_MM = 1.0


def rank_regions(maps: Maps, vertex_regions: Array) -> list[Region]:
    """Return the regions with any assessed surface, most unusual first.

    A region's share is its part of the positive terms of gradient × (face − expected face). Its offset
    is averaged with those terms as weights, so that it describes what earned the share.
    """
    difference = maps.face_mm - maps.expected_mm
    outward = (difference * maps.normals).sum(1)
    sliding = difference - outward[:, None] * maps.normals
    moves = np.stack([outward, sliding[:, 0] * np.sign(maps.face_mm[:, 0]), sliding[:, 1]], 1)
    weights = maps.evidence + 1e-12 * maps.assessed
    regions = []
    for index, name in enumerate(REGIONS):
        inside = (vertex_regions == index) & maps.assessed
        if inside.any():
            out, aside, up = np.average(moves[inside], 0, weights[inside]).tolist()
            share = float(weights[inside].sum() / weights.sum())
            words = describe(name, out, aside, up)
            regions.append(Region(name=name, share=round(share, 4), offset_mm=round(out, 2), direction=words))
    return sorted(regions, key=lambda region: -region.share)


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
