"""Says in clinical words what the score's map shows in one region."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from models.anatomy import listed, region_words
from models.geometry.mesh import Array

# A region with less of the map than this, and no patch of a millimetre, is all but white on it.
LEAST_SHARE, LEAST_MM = 0.05, 1.0
THAN = "than in a more typical face"
# The words for inward and for outward.
WORDS = {
    "forehead": ("recessed", "prominent"),
    "eye": ("deep-set", "prominent"),
    "orbit": ("recessed", "prominent"),
    "nose": ("depressed", "prominent"),
    "midface": ("retruded", "prominent"),
    "cheek": ("flat", "full"),
    "mouth": ("retruded", "protrusive"),
    "chin": ("retruded", "prominent"),
}
# A patch further than this from the midline lies at the side of its region.
MIDDLE_MM = {"forehead": 22.0, "nose": 10.0, "mouth": 20.0, "chin": 24.0}
SIDE_PARTS = {"forehead": "side", "nose": "side", "mouth": "corner", "chin": "side"}
# A patch with this part of its weight on one side of the midline is named for that side.
ONE_SIDED = 0.85
# The brows reach this far above the glabella, and the nose's tip this far above its most prominent point.
BROW_MM, TIP_MM = 8.0, 9.0
# The temple reaches this far below the lower eyelid. The orbit's rim begins this far from the midline, and
# this far above the upper eyelid's edge.
TEMPLE_MM, ORBITAL_RIM_MM, LID_MM = 8.0, 42.0, 4.0


@dataclass(frozen=True)
class Patch:
    """The strongest part of one colour in a region."""

    place: str
    plural: bool
    out_mm: float
    aside_mm: float  # Along the skin, away from the midline.
    up_mm: float
    of_size: bool  # Whether most of it comes from the whole face's size.
    relative: bool  # Whether it lies the other way from the expected face, as a chin on a small face can.


def place_of(
    region: str, points_mm: Array, weights: Array, heights_mm: Mapping[str, float]
) -> tuple[str, bool]:
    """Name the part of a region where (N, 3) points of the template lie, and say whether that is plural."""
    x, y = points_mm[:, 0], points_mm[:, 1]
    aside, height, left = np.stack([np.abs(x), y, (np.sign(x) + 1) / 2]) @ weights / weights.sum()
    side = "left " if left > ONE_SIDED else "right " if left < 1 - ONE_SIDED else ""
    if aside > MIDDLE_MM.get(region, np.inf):
        return f"{side}{SIDE_PARTS[region]}{'' if side else 's'} of the {region}", not side
    if region.startswith("cheek") and height > heights_mm["pi_l"] - TEMPLE_MM:
        return f"{side}temple", False
    if region.startswith("eye") and (aside > ORBITAL_RIM_MM or height > heights_mm["ps_l"] + LID_MM):
        return f"{side}orbital rim", False
    if region == "mouth":
        return f"{side}{'upper' if height > heights_mm['sto'] else 'lower'} lip", False
    if region == "nose":
        return f"{'bridge' if height > heights_mm['prn'] + TIP_MM else 'tip'} of the nose", False
    if region == "forehead":
        return f"{'middle' if height > heights_mm['g'] + BROW_MM else 'lower part'} of the forehead", False
    return (side if region == "midface" else "") + region_words(region), False


def describe(region: str, share: float, patches: Sequence[Patch]) -> str:
    """Describe a region by its one or two patches, the stronger first."""
    first, *others = patches
    if share < LEAST_SHARE and abs(first.out_mm) < LEAST_MM:
        return f"The {region_words(region)} adds little to the score"
    if first.of_size:
        cause = f"as the whole face is {'large' if first.out_mm > 0 else 'small'}"
        return f"{_subject(first)} {_amount(first)} {THAN}, {cause}"
    moves = listed([_amount(first), *_slides(region, first)])
    sentences = [f"{_subject(first)} {_state(region, first)}: {moves} {THAN}"]
    for other in others:
        subject = "Another part is" if other.place == first.place else _subject(other)
        sentences.append(f"{subject} {_state(region, other)}")
    return ". ".join(sentences)


def _subject(patch: Patch) -> str:
    return f"The {patch.place} {'are' if patch.plural else 'is'}"


def _state(region: str, patch: Patch) -> str:
    kind = "orbit" if patch.place.endswith("orbital rim") else region.partition("_")[0]
    word = WORDS[kind][patch.out_mm > 0]
    degree = "slightly " if abs(patch.out_mm) < LEAST_MM else ""
    return f"{degree}{word}{' for the rest of the face' if patch.relative else ''}"


def _amount(patch: Patch) -> str:
    distance = f"{abs(patch.out_mm):.1f} mm" if abs(patch.out_mm) >= 0.1 else "a little"
    return f"{distance} {'more' if patch.out_mm > 0 else 'less'} prominent"


def _slides(region: str, patch: Patch) -> list[str]:
    paired = region.endswith(("_r", "_l"))
    sideways = ("closer to the midline", "further from the midline") if paired else ("narrower", "wider")
    least_mm = max(LEAST_MM, abs(patch.out_mm) * 0.75)
    choices = ((patch.aside_mm, sideways), (patch.up_mm, ("lower", "higher")))
    return [words[mm > 0] for mm, words in choices if abs(mm) >= least_mm]
