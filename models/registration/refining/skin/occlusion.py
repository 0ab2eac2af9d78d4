"""Decides, for each vertex, whether the scan shows skin there, and if not, why."""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.geometry.graph import Graph
from models.geometry.template import Template
from models.registration.refining.detail import DenseFit
from models.registration.refining.skin import masks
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
    cleft: Tensor  # The part of that which is a groove across the upper lip.
    doubtful: Tensor  # What the fit must ignore.

    @property
    def assessed(self) -> Tensor:
        return ~torch.stack(list(self.causes.values())).any(0)


class OcclusionDetector:
    def __init__(self, template: Template, graph: Graph, zones: Zones) -> None:
        self._graph, self._upper_lip = graph, zones.place("upper lip") & ~zones.openings
        self._jaw = zones.jaw
        self._hair = HairDetector(template, graph, zones)
        self._beards = BeardDetector(template, graph, zones)
        self._inventions = InventionDetector(template, graph, zones)
        self._relief = ReliefSorter(template, graph, zones)

    def detect(
        self, dense: DenseFit, meshing: Meshing, painting: Painting, before: Occlusion | None
    ) -> Occlusion:
        """`before` is what the last fit showed.

        None of it is final but made-up surface, whose rays cross once the fit lets go.
        """
        found, real = dense.gaps, painting.real
        missing = self._missing(found.miss)
        undecided = ~(missing | real | painting.left_out)
        known = before.causes["filled_in"] if before else torch.zeros_like(missing)
        invented = self._inventions.detect(dense, meshing, undecided, known)
        heights, textured = torch.where(missing, 0, found.height_mm), undecided & ~invented
        rough = roughness(self._graph, heights, textured, PASSES)
        hair, border = self._hair.detect(heights, rough)
        beard = self._beards.detect(heights, rough, textured, bool(before and before.causes["beard"].any()))
        explained = invented | hair | beard
        mouthful = self._relief.is_mouthful(found, undecided, explained, first=before is None)
        relief = self._relief.sort(found, ~(missing | painting.left_out), explained | real, beard, mouthful)
        cleft = relief.cleft & ~invented
        # The edge of hair is a step, and the scanner draws it with long triangles.
        edges = masks.fringing(self._graph, (invented | relief.foreign) & ~(hair | beard), hair | beard)
        edges &= not mouthful
        hair, beard = hair | (edges & ~self._jaw), beard | (edges & self._jaw)
        invented, foreign = invented & ~edges, relief.foreign & ~edges & (mouthful | ~explained)
        causes = _first_of(
            {
                "left_out": painting.left_out,
                "foreign_object": foreign & ~real,
                "filled_in": invented & ~real,
                "hair": hair & ~real,
                "missing": missing,
                "beard": beard & ~real & ~cleft,
            }
        )
        skin = ~torch.stack(list(causes.values())).any(0)
        doubtful = (painting.left_out | explained | border | relief.foreign | relief.own) & ~real
        return Occlusion(causes, (relief.own | real) & skin, cleft & skin, doubtful)

    def _missing(self, miss: Tensor) -> Tensor:
        slits = masks.sizeable(self._graph, self._upper_lip & (miss > SLIT_MISS), SLIT_VERTICES)
        return (miss >= 1) | slits


def _first_of(causes: dict[Cause, Tensor]) -> dict[Cause, Tensor]:
    """Give each vertex to the first cause that claims it."""
    claims = torch.stack(list(causes.values()))
    return dict(zip(causes, claims & (claims.cumsum(0) == 1), strict=True))
