"""Checks on the text that users give, before it is stored or searched for."""

import unicodedata

from models.subject import InvalidField

MAX_LINE_CHARACTERS = 200
MAX_NOTE_CHARACTERS = 4000

_WORDS = {"patient_ref": "patient reference"}


def one_line(field: str, text: str | None) -> str | None:
    """Return a name or reference without its padding, or None if it is blank."""
    return _checked(field, text or "", MAX_LINE_CHARACTERS, allowed="") or None


def note(field: str, text: str | None) -> str:
    return _checked(field, (text or "").replace("\r\n", "\n"), MAX_NOTE_CHARACTERS, allowed="\n\t")


def _checked(field: str, text: str, limit: int, allowed: str) -> str:
    # One composed form, so that the same name typed on two systems is the same patient.
    text = unicodedata.normalize("NFC", text.strip())
    name = _WORDS.get(field, field)
    if len(text) > limit:
        raise InvalidField(field, f"The {name} has {len(text)} characters. Give at most {limit}.")
    if any(unicodedata.category(c) in ("Cc", "Cs") and c not in allowed for c in text):
        raise InvalidField(field, f"The {name} holds a control character. Give plain text.")
    return text
