"""Says in clinical words what the score's map shows in one region."""

from collections.abc import Sequence
from dataclasses import dataclass

from models.anatomy import listed, region_words
from models.explanation.places import Place

# A region with less of the map than this, and no patch of a millimetre, is all but white on it.
LEAST_SHARE, LEAST_MM = 0.05, 1.0
THAN = "than in a more typical face"


@dataclass(frozen=True)
class Patch:
    """The strongest part of one colour in a region."""

    place: Place
    out_mm: float
    aside_mm: float  # Along the skin, away from the midline.
    up_mm: float
    of_size: bool  # Whether most of it comes from the whole face's size.
    relative: bool  # Whether it lies the other way from the expected face, as a chin on a small face can.


def describe(region: str, share: float, patches: Sequence[Patch]) -> str:
    """Describe a region by its one or two patches, the stronger first."""
    first, *others = patches
    if share < LEAST_SHARE and abs(first.out_mm) < LEAST_MM:
        return f"The {region_words(region)} adds little to the score"
    if share < LEAST_SHARE and not first.of_size:  # Mostly a neighbour's edge, so it gets no clinical word.
        return f"A small part of the {region_words(region)} is {_amount(first)} {THAN}"
    if first.of_size:
        cause = f"as the whole face is {'large' if first.out_mm > 0 else 'small'}"
        return f"{_subject(first)} {_amount(first)} {THAN}, {cause}"
    moves = listed([_amount(first), *_slides(region, first)])
    state = "" if _state(first).endswith("prominent") else f"{_state(first)}: "
    sentences = [f"{_subject(first)} {state}{moves} {THAN}"]
    for other in others:
        subject = "Another part is" if other.place.name == first.place.name else _subject(other)
        sentences.append(f"{subject} {_state(other)}")
    return ". ".join(sentences)


def _subject(patch: Patch) -> str:
    return f"The {patch.place.name} {patch.place.verb}"


def _state(patch: Patch) -> str:
    word = patch.place.outward if patch.out_mm > 0 else patch.place.inward
    degree = "slightly " if abs(patch.out_mm) < LEAST_MM else ""
    return f"{degree}{word}{' relative to the rest of the face' if patch.relative else ''}"


def _amount(patch: Patch) -> str:
    distance = f"{abs(patch.out_mm):.1f} mm" if abs(patch.out_mm) >= 0.1 else "a little"
    return f"{distance} {'more' if patch.out_mm > 0 else 'less'} prominent"


def _slides(region: str, patch: Patch) -> list[str]:
    paired = region.endswith(("_r", "_l"))
    sideways = ("closer to the midline", "further from the midline") if paired else ("narrower", "wider")
    least_mm = max(LEAST_MM, abs(patch.out_mm) * 0.75)
    choices = ((patch.aside_mm, sideways), (patch.up_mm, ("lower", "higher")))
    return [words[mm > 0] for mm, words in choices if abs(mm) >= least_mm]
