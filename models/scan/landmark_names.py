"""The ways that people and programs spell the template's landmarks."""

import re
import unicodedata

from models.anatomy import LANDMARKS

_SPELLINGS = {
    "g": ("glabella",),
    "n": ("nasion", "soft tissue nasion"),
    "en": ("endocanthion", "inner canthus", "medial canthus", "inner eye corner"),
    "ex": ("exocanthion", "ectocanthion", "outer canthus", "lateral canthus", "outer eye corner"),
    "ps": ("palpebrale superius", "palpebrale superior"),
    "pi": ("palpebrale inferius", "palpebrale inferior"),
    "prn": ("pronasale", "pronasal", "pn", "nose tip", "tip of nose", "nasal tip"),
    "sn": ("subnasale", "subnasal"),
    "al": ("alare",),
    "ls": ("labiale superius", "labrale superius", "labiale superior"),
    "cph": ("crista philtri", "christa philtri"),
    "li": ("labiale inferius", "labrale inferius", "labiale inferior"),
    "ch": ("cheilion", "chelion", "mouth corner"),
    "pg": ("pogonion", "pog"),
    "c": ("columella",),
    "sto": ("stomion",),
    "sl": ("sublabiale",),
    "gn": ("gnathion",),
    "ac": ("alar curvature", "alar curvature point", "alar crest"),
    "sbal": ("subalare",),
}
_SIDES = {"": ("",), "l": ("l", "lt", "left"), "r": ("r", "rt", "right")}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def _all_spellings() -> dict[str, str]:
    spellings = {}
    for landmark in LANDMARKS:
        stem, _, side = landmark.partition("_")
        for word in map(_letters, (stem, *_SPELLINGS.get(stem, ()))):
            for mark in _SIDES[side]:
                spellings[word + mark] = spellings[mark + word] = landmark
    return spellings


_LANDMARK_BY_SPELLING = _all_spellings()


def canonical_name(label: str) -> str | None:
    """Return `en_r` for `enR`, `R_en` or `Endocanthion (right)`, and None for a label that we do not know."""
    return _LANDMARK_BY_SPELLING.get(_letters(label))
