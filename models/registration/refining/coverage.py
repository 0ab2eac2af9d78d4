"""How much of the face was assessed, and whether that is enough."""

from torch import Tensor

from models.anatomy import REGIONS, listed, region_words
from models.geometry.template import Template
from models.result import Refused

MIN_COVERAGE = 0.72
# A faint match is believed only of a nearly whole face. With parts missing, it may lie on the wrong features.
MIN_COVERAGE_IF_FAINT = 0.85
MIN_NOSE = 0.3  # The rest of the face is placed by the nose.
NOTABLE_GAP = 0.1  # A region is named when this much of it is missing.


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


def require_enough(template: Template, assessed: Tensor, faint: bool) -> None:
    coverage, needed = float(assessed.float().mean()), MIN_COVERAGE_IF_FAINT if faint else MIN_COVERAGE
    if coverage < needed or 1 - missing_shares(template, assessed)["nose"] < MIN_NOSE:
        raise Refused(
            "incomplete_face",
            f"Too little of the face can be assessed ({coverage:.0%}). Missing or covered: the "
            f"{in_words(not_assessed(template, assessed))}. Scan again from forehead to chin and from "
            "cheek to cheek, with hair, glasses and hands out of the way.",
        )
