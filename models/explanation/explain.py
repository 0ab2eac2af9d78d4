"""Where a face is unusual: its maps and regions."""

from dataclasses import dataclass

import torch

from models.anthropometry.norms import Norms
from models.explanation.maps import Maps, make_maps
from models.explanation.regions import rank_regions
from models.explanation.step import find_step
from models.registration.registration import Registration
from models.result import Region
from models.scoring.scorer import Assessment, Scorer


@dataclass(frozen=True)
class Explanation:
    regions: list[Region]
    maps: Maps


@torch.inference_mode()
def explain(scorer: Scorer, norms: Norms, registration: Registration, assessment: Assessment) -> Explanation:
    template, face, assessed = scorer.expected.template, registration.face_mm, registration.assessed
    step = find_step(template, scorer, norms, face, assessment)
    maps = make_maps(template, face, assessed, assessment.expected_mm, step, norms.surface_sd)
    return Explanation(rank_regions(maps, template), maps)
