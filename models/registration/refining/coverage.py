"""How much of the face was assessed, and whether that is enough."""

import math

from torch import Tensor

from models.anatomy import REGIONS, listed, region_words
from models.geometry.template import Template
from models.registration.refining.skin.occlusion import Occlusion
from models.registration.registration import Cause
from models.result import Refused

MIN_COVERAGE = 0.72
# A faint match is believed only of a nearly whole face. With parts missing, it may lie on the wrong features.
MIN_COVERAGE_IF_FAINT = 0.85
MIN_ASSESSED = 0.4  # A full beard leaves about half.
MIN_NOSE = 0.3  # The rest of the face is placed by the nose.
NOTABLE_GAP = 0.1  # A region is named when this much of it is missing.
# By the cause that left out the most.
REMEDIES: dict[Cause, tuple[str, str]] = {
    "missing": ("Missing", "Scan again from forehead to chin and from cheek to cheek."),
    "hair": ("Covered or missing", "Scan again from forehead to chin, with hair out of the way."),
    "beard": ("Under a beard, or missing", "Scan again with the rest of the face in full view."),
    "foreign_object": (
        "Covered, or not one clean surface",
        "Scan again with nothing on the face. If nothing was, export the scanner's own surface, unedited.",
    ),
    "filled_in": (
        "Filled in by software, or missing",
        "Scan again from forehead to chin and from cheek to cheek, with hole filling turned off.",
    ),
    "left_out": ("Left out as asked, or missing", "Leave out less, or scan again."),
}


def missing_shares(template: Template, assessed: Tensor) -> dict[str, float]:
    """Return the part of each region that was not assessed."""
    shares = template.regions.bincount((~assessed).float()) / template.regions.bincount()
    return dict(zip(REGIONS, shares.tolist(), strict=True))


def not_assessed(template: Template, assessed: Tensor) -> list[str]:
    """Name the regions with a notable gap, worst first."""
    shares = missing_shares(template, assessed)
    return sorted((name for name in REGIONS if shares[name] >= NOTABLE_GAP), key=lambda name: -shares[name])


def in_words(regions: list[str]) -> str:
    return listed([region_words(name) for name in regions])


def share_assessed(assessed: Tensor) -> float:
    """Round down, so that only a whole face reads as 1."""
    return 1000 * int(assessed.sum()) // len(assessed) / 1000


def require_enough(template: Template, occlusion: Occlusion, jaw: Tensor, faint: bool) -> None:
    assessed, causes = occlusion.assessed, occlusion.causes
    # The scan holds these parts, so the face above a beard or a pacifier is not in doubt.
    present = assessed | causes["beard"] | causes["left_out"] | (causes["foreign_object"] & jaw)
    if (
        share_assessed(assessed) >= MIN_ASSESSED
        and share_assessed(present) >= (MIN_COVERAGE_IF_FAINT if faint else MIN_COVERAGE)
        and 1 - missing_shares(template, present)["nose"] >= MIN_NOSE
    ):
        return
    state, remedy = REMEDIES[max(causes, key=lambda cause: int(causes[cause].sum()))]
    raise Refused(
        "incomplete_face",
        f"Too little of the face can be assessed ({math.floor(100 * share_assessed(assessed))}%). {state}: "
        f"the {in_words(not_assessed(template, assessed))}. {remedy}",
    )
