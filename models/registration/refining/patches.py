"""Says where each thing that was left out lies, and whether it could be a sign."""

import torch
from torch import Tensor

from models.geometry.graph import Graph
from models.geometry.template import Template
from models.registration.refining import masks
from models.registration.refining.occlusion import Occlusion
from models.registration.refining.zones import PLACES, SIGN_PLACES, Zones
from models.registration.registration import Cause, Patch

MIN_VERTICES = 4  # About 14 square millimetres.
MIN_SHARE = 0.08  # Of a patch. Less of it in a place is only its margin.
IN_OPENING = 0.35  # A patch with this much in the middle of an eye, a nostril or the mouth is that opening.
MIDLINE_MM = 2.5
# Hair and beards are what they seem, and what a clinician leaves out she has seen.
SUSPECT: tuple[Cause, ...] = ("missing", "filled_in", "foreign_object")


def patches_of(occlusion: Occlusion, graph: Graph, zones: Zones) -> tuple[Patch, ...]:
    patches = []
    for cause, mask in occlusion.causes.items():
        parts = list(masks.components(graph, mask, MIN_VERTICES))
        if cause != "left_out":
            parts = [_beyond_openings(part, zones) for part in parts]
        if places := _places(parts, zones):
            signs = [place for place in places if cause in SUSPECT and place in SIGN_PLACES]
            patches.append(Patch(cause=cause, places=places, sign_places=signs))
    return tuple(patches)


def clefts_of(occlusion: Occlusion, graph: Graph, template: Template) -> tuple[str, ...]:
    sides = set()
    for part in masks.components(graph, occlusion.cleft):
        across = template.vertices_mm[part, 0]
        left, right = (int((side * across > MIDLINE_MM).sum()) for side in (1, -1))
        sides |= {"left"} if left > 3 * right else {"right"} if right > 3 * left else {"left", "right"}
    return tuple(f"{side} upper lip" for side in sorted(sides))


def _beyond_openings(part: Tensor, zones: Zones) -> Tensor:
    is_opening = (part & zones.openings).sum() >= IN_OPENING * part.sum()
    return part & ~zones.near_openings if is_opening else part


def _places(parts: list[Tensor], zones: Zones) -> list[str]:
    if not parts:
        return []
    counts = torch.stack([zones.places[part].bincount(minlength=len(PLACES)) for part in parts])
    whole = zones.places.bincount()
    notable = (counts >= MIN_VERTICES) & (counts >= MIN_SHARE * counts.sum(1, keepdim=True).minimum(whole))
    sizes = dict(zip(PLACES, (counts * notable).sum(0).tolist(), strict=True))
    return sorted((place for place in PLACES if sizes[place]), key=lambda place: -sizes[place])
