"""Decides, for each vertex, whether the scan shows skin there, and if not, why."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from models.geometry.graph import Graph
from models.geometry.template import Template
from models.registration.refining.detail import DenseFit
from models.registration.refining.skin import masks
from models.registration.refining.skin.clefts import CleftDetector
from models.registration.refining.skin.hair import PASSES, BeardDetector, HairDetector
from models.registration.refining.skin.invented import InventionDetector
from models.registration.refining.skin.meshing import Meshing
from models.registration.refining.skin.painting import Painting
from models.registration.refining.skin.relief import ReliefSorter
from models.registration.refining.skin.texture import roughness
from models.registration.refining.skin.zones import Zones
from models.registration.registration import Cause

# A narrow cleft leaves a slit. One ray in 50 misses by this much by chance, but not several side by side.
SLIT_MISS, SLIT_VERTICES = 0.65, 4


@dataclass(frozen=True)
class Occlusion:
    """(V,) masks."""

    causes: dict[Cause, Tensor]  # What is left out. No two overlap.
    odd: Tensor  # Skin that the fit does not follow, and the registered face must.
    clefts: Tensor  # The part of that which is a groove across the upper lip.
    doubtful: Tensor  # What the fit must ignore.

    @property
    def assessed(self) -> Tensor:
        return ~torch.stack(list(self.causes.values())).any(0)


@dataclass(frozen=True)
class _Findings:
    """(V,) masks of what the detectors found, which may overlap."""

    invented: Tensor
    hair: Tensor
    beard: Tensor
    foreign: Tensor
    own: Tensor
    clefts: Tensor


class OcclusionDetector:
    def __init__(self, template: Template, graph: Graph, zones: Zones) -> None:
        self._graph, self._zones, self._upper_lip = graph, zones, zones.place("upper lip") & ~zones.openings
        self._hair = HairDetector(template, graph, zones)
        self._beards = BeardDetector(template, graph, zones)
        self._clefts = CleftDetector(template, graph, zones)
        self._inventions = InventionDetector(template, graph, zones)
        self._relief = ReliefSorter(template, graph, zones)

    def detect(
        self, dense: DenseFit, meshing: Meshing, painting: Painting, before: Occlusion | None
    ) -> Occlusion:
        """`before` is what the last fit showed. This one has let go of all that was doubtful there."""
        missing, real = self._missing(dense.gaps.miss), painting.real
        found, border = self._find(dense, meshing, missing, painting, before)
        causes = _first_of(
            {
                "left_out": painting.left_out,
                "foreign_object": found.foreign & ~real,
                "filled_in": found.invented & ~real,
                "hair": found.hair & ~real,
                "missing": missing,
                "beard": found.beard & ~real & ~found.clefts,
            }
        )
        skin = ~torch.stack(list(causes.values())).any(0)
        doubtful = (painting.left_out | border | torch.stack(list(vars(found).values())).any(0)) & ~real
        return Occlusion(causes, (found.own | real) & skin, found.clefts & skin, doubtful)

    def _find(
        self, dense: DenseFit, meshing: Meshing, missing: Tensor, painting: Painting, before: Occlusion | None
    ) -> tuple[_Findings, Tensor]:
        """Also return the border round hair."""
        seen = ~(missing | painting.left_out)
        heights, undecided = torch.where(seen, dense.gaps.height_mm, 0), seen & ~painting.real
        # Rays cross where the fit stands well above a cut or a membrane, so those are remembered.
        known = before.causes["filled_in"] if before else torch.zeros_like(missing)
        invented = self._inventions.detect(dense, meshing, undecided, known)
        textured = undecided & ~invented
        rough = roughness(self._graph, heights, textured, PASSES)
        hair, border = self._hair.detect(heights, rough)
        beard = self._beards.detect(heights, rough, textured, bool(before and before.causes["beard"].any()))
        explained, clefts = invented | hair | beard, self._clefts.detect(heights, seen, beard) & ~invented
        is_parted = missing[self._zones.between_lips].any()
        mouthful = self._relief.is_mouthful(
            heights * undecided, invented | is_parted, beard, clefts, not before
        )
        clefts &= not mouthful
        relief = self._relief.sort(heights, seen, explained | painting.real, clefts)
        found = self._with_edges(
            _Findings(invented, hair, beard, relief.foreign & ~explained, relief.own, clefts)
        )
        if mouthful:
            found = self._with_mouthful(found, relief.foreign)
        return found, border

    def _with_edges(self, found: _Findings) -> _Findings:
        """Give each thing its own edge, which looks like a crease, a step or a bridge."""
        graph, jaw, hairy = self._graph, self._zones.jaw, found.hair | found.beard
        invented = found.invented | masks.fringing(graph, found.own & ~found.clefts, found.invented)
        edges = masks.fringing(graph, (invented | found.foreign) & ~hairy, hairy)
        hair, beard = found.hair | (edges & ~jaw), found.beard | (edges & jaw)
        return replace(
            found, invented=invented & ~edges, hair=hair, beard=beard, foreign=found.foreign & ~edges
        )

    def _with_mouthful(self, found: _Findings, foreign: Tensor) -> _Findings:
        """A pacifier takes the whole mouth. On an infant its shield covers the chin, as a beard would."""
        foreign = foreign | found.foreign | found.beard | self._zones.muzzle
        foreign |= masks.fringing(self._graph, found.invented, foreign)
        return replace(
            found, foreign=foreign, invented=found.invented & ~foreign, beard=torch.zeros_like(foreign)
        )

    def _missing(self, miss: Tensor) -> Tensor:
        slits = masks.sizeable(self._graph, self._upper_lip & (miss > SLIT_MISS), SLIT_VERTICES)
        return (miss >= 1) | slits


def _first_of(causes: dict[Cause, Tensor]) -> dict[Cause, Tensor]:
    """Give each vertex to the first cause that claims it."""
    claims = torch.stack(list(causes.values()))
    return dict(zip(causes, claims & (claims.cumsum(0) == 1), strict=True))
