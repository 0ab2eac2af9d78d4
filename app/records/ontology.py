"""The whole Human Phenotype Ontology (hpo.jax.org), searched offline."""

import gzip
import heapq
import re
import unicodedata
from functools import cache
from pathlib import Path

from pydantic import Field

from models.result import Plain

TABLE = Path(__file__).with_name("hpo.json.gz")
# As people type and paste them: HP:0000347, HP_0000347, hp 347 or 347.
TYPED_ID = re.compile(r"(?:hpo?[\s:_]*)?([0-9]{1,7})", re.IGNORECASE)


class Term(Plain):
    id: str
    label: str
    synonyms: list[str] = Field(default=[])
    definition: str = ""


class Table(Plain):
    release: str
    terms: list[Term]
    successors: dict[str, str]  # From alternative and obsolete ids to the ids that replaced them.
    retired: dict[str, str]  # The labels of obsolete terms.


def release() -> str:
    return _table().release


def find(id: str) -> Term | None:
    """Return the term that has this id or that replaced it, if there is one."""
    terms, successors = _terms(), _table().successors
    while id not in terms and id in successors:
        id = successors[id]
    return terms.get(id)


def label(id: str) -> str:
    """Return words for a stored id, even one that a later release has retired."""
    term = find(id)
    return term.label if term else _table().retired.get(id, id)


def search(text: str, limit: int = 20) -> list[Term]:
    """Return the terms with a name in which each typed word starts a word, the closest first."""
    if typed := TYPED_ID.fullmatch(text.strip()):
        term = find(f"HP:{typed[1]:0>7}")
        return [term] if term else []
    if not (wanted := _folded(text).rstrip()):
        return []
    matches = _names()
    for word in sorted(set(wanted.split()), key=len, reverse=True):
        start = f" {word}"
        matches = [match for match in matches if start in match[0]]
    ranks: dict[str, tuple[bool, bool, bool, int]] = {}
    for name, is_synonym, id in matches:
        rank = (name != f"{wanted} ", is_synonym, not name.startswith(wanted), len(name))
        ranks[id] = min(rank, ranks.get(id, rank))
    return [_terms()[id] for id in heapq.nsmallest(limit, ranks, key=ranks.__getitem__)]


def _folded(text: str) -> str:
    """Return the words in lower case and without accents, each between spaces."""
    plain = re.sub("[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", text.casefold()))
    return " ".join(["", *re.findall(r"[^\W_]+", plain), ""])


@cache
def _table() -> Table:
    return Table.model_validate_json(gzip.decompress(TABLE.read_bytes()))


@cache
def _terms() -> dict[str, Term]:
    return {term.id: term for term in _table().terms}


@cache
def _names() -> list[tuple[str, bool, str]]:
    """Return each label and synonym folded, whether it is a synonym, and its term's id."""
    return [
        (_folded(name), name != term.label, term.id)
        for term in _table().terms
        for name in (term.label, *term.synonyms)
    ]
