"""Says where each thing that was left out lies, and whether it could be a sign."""

import torch
from torch import Tensor

from models.geometry.graph import Graph
from models.geometry.template import Template
from models.registration.refining.skin import masks
from models.registration.refining.skin.occlusion import Occlusion
from models.registration.refining.skin.zones import PLACES, SIGN_PLACES, Zones
from models.registration.registration import Cause, Patch

MIN_VERTICES = 4  # About 14 square millimetres.
SPECK_VERTICES = 10  # One stray spike, or the ragged edge of an opening, is smaller.
MARGIN_RINGS = 2  # The detectors leave out this much skin round what they find.
MIN_SHARE = 0.08  # Of a patch. Less of it in a place is only its margin.
IN_OPENING = 0.35  # A patch with this much in the middle of an eye, a nostril or the mouth is that opening.
# A hole is a shadow when this much of it lies on an underside, and it is this much wider than tall.
IN_SHADE, SHADOW_ASPECT = 0.7, 1.6
# Hair and beards are what they seem, and what a clinician leaves out she has seen.
SUSPECT: tuple[Cause, ...] = ("missing", "filled_in", "foreign_object")


def patches_of(occlusion: Occlusion, graph: Graph, zones: Zones, template: Template) -> tuple[Patch, ...]:
    def is_shadow(hole: Tensor) -> bool:
        """A hole's ragged edge may have been left out under another cause, and is part of its shape."""
        others = ~(occlusion.assessed | occlusion.causes["missing"])
        return _is_shadow(masks.reached(graph, hole, hole | others), zones, template)

    patches = []
    for cause, mask in occlusion.causes.items():
        parts = cores = list(masks.components(graph, mask, MIN_VERTICES))
        if cause in SUSPECT:
            cores = [_core(part, cause, graph, zones) for part in parts]
            parts = [
                part if cause != "missing" else core
                for part, core in zip(parts, cores, strict=True)
                if core.any()
            ]
        if places := _places(parts, zones):
            lit = [core for core in cores if cause != "missing" or not is_shadow(core)]
            signs = [place for place in _places(lit, zones) if cause in SUSPECT and place in SIGN_PLACES]
            patches.append(Patch(cause=cause, places=places, sign_places=signs))
    return tuple(patches)


def _core(part: Tensor, cause: Cause, graph: Graph, zones: Zones) -> Tensor:
    """Return a patch without its margin, or nothing if it is a speck or an ordinary opening."""
    inner = part if cause == "missing" else masks.shrunk(graph, part, MARGIN_RINGS)
    if cause == "foreign_object" and inner.sum() < SPECK_VERTICES:
        return torch.zeros_like(part)
    core = inner if inner.sum() >= MIN_VERTICES else part
    if (core & zones.openings).sum() < IN_OPENING * core.sum():
        return core
    beyond = core & ~zones.near_openings
    return beyond & (beyond.sum() >= SPECK_VERTICES)


def _is_shadow(hole: Tensor, zones: Zones, template: Template) -> bool:
    if (hole & zones.shaded).sum() <= IN_SHADE * hole.sum():
        return False
    width, height, _ = template.vertices_mm[hole].std(0)
    return bool(width > SHADOW_ASPECT * height)


def _places(parts: list[Tensor], zones: Zones) -> list[str]:
    if not parts:
        return []
    counts = torch.stack([zones.places[part].bincount(minlength=len(PLACES)) for part in parts])
    whole = zones.places.bincount()
    notable = (counts >= MIN_VERTICES) & (counts >= MIN_SHARE * counts.sum(1, keepdim=True).minimum(whole))
    sizes = dict(zip(PLACES, (counts * notable).sum(0).tolist(), strict=True))
    return sorted((place for place in PLACES if sizes[place]), key=lambda place: -sizes[place])
