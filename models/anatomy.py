"""The names of the face's landmarks and regions. Free of numerics, so that the API can use them."""

from collections.abc import Sequence

FARNELL_LANDMARKS = (
    "g", "n", "en_l", "en_r", "ex_l", "ex_r", "ps_l", "ps_r", "pi_l", "pi_r", "prn",
    "sn", "al_l", "al_r", "ls", "cph_l", "cph_r", "li", "ch_l", "ch_r", "pg",
)  # fmt: skip
LANDMARKS = (*FARNELL_LANDMARKS, "c", "sto", "sl", "gn", "ac_l", "ac_r", "sbal_l", "sbal_r")
REGIONS = ("forehead", "eye_r", "eye_l", "nose", "midface", "cheek_r", "cheek_l", "mouth", "chin")
SIDES = {"r": "right", "l": "left"}


def region_words(name: str) -> str:
    """Return `right eye` for `eye_r`."""
    part, _, side = name.rpartition("_")
    return (f"{SIDES[side]} {part}" if side in SIDES else name).replace("_", " ")


def listed(words: Sequence[str]) -> str:
    """Return `a, b and c`."""
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last
