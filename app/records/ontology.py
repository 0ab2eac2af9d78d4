"""The whole Human Phenotype Ontology (hpo.jax.org), searched offline."""

import gzip
import re
from functools import cache
from pathlib import Path

from pydantic import Field
from pydantic_core import from_json

from app.records.hpo.names import NameIndex
from facescreen.results import Plain

TABLE = Path(__file__).parent / "hpo" / "terms.json.gz"
# As people type and paste them: HP:0000347, HP_0000347, hp 347 or 347.
TYPED_ID = re.compile(r"(?:hpo?[\s:_]*)?([0-9]{1,7})", re.IGNORECASE)


class Term(Plain):
    id: str
    label: str
    synonyms: list[str] = Field(default=[])
    definition: str = ""
    parents: list[str] = Field(default=[])


class Table(Plain):
    release: str
    terms: list[Term]
    successors: dict[str, str]  # From alternative and obsolete ids to the ids that replaced them.
    retired: dict[str, str]  # The labels of obsolete terms.


@cache
def release() -> str:
    """Read only the table's first field, as the rest takes a tenth of a second."""
    with gzip.open(TABLE) as file:
        return str(from_json(file.read(100), allow_partial=True)["release"])


def terms() -> list[Term]:
    return _table().terms


def find(id: str) -> Term | None:
    """Return the term that has this id or that replaced it, if there is one."""
    current, successors = _terms(), _table().successors
    while id not in current and id in successors:
        id = successors[id]
    return current.get(id)


def label(id: str) -> str:
    """Return words for a stored id, even one that a later release has retired."""
    term = find(id)
    return term.label if term else _table().retired.get(id, id)


@cache
def ancestors(id: str) -> frozenset[str]:
    """Return the ids of the more general terms that a term implies, without its own."""
    parents = term.parents if (term := find(id)) else []
    return frozenset(parents).union(*map(ancestors, parents))


def with_descendants(id: str) -> set[str]:
    """Return a term's id, and those of the more specific terms that imply it."""
    found, children = {id}, _children()
    level = {id}
    while level := {child for each in level for child in children.get(each, [])} - found:
        found |= level
    return found


def typed_term(text: str) -> Term | None:
    """Return the one term that has this id, however it is spelled, or this whole label or synonym."""
    if typed := TYPED_ID.fullmatch(text.strip()):
        return find(f"HP:{typed[1]:0>7}")
    ids = _names().exactly(text)
    return _terms()[ids[0]] if len(ids) == 1 else None


def search(text: str, limit: int = 20) -> list[Term]:
    """Return the terms with a name in which each typed word starts a word, the closest first."""
    if TYPED_ID.fullmatch(text.strip()):
        return [term] if (term := typed_term(text)) else []
    return [_terms()[id] for id in _names().search(text, limit)]


@cache
def _table() -> Table:
    return Table.model_validate_json(gzip.decompress(TABLE.read_bytes()))


@cache
def _terms() -> dict[str, Term]:
    return {term.id: term for term in _table().terms}


@cache
def _children() -> dict[str, list[str]]:
    below: dict[str, list[str]] = {}
    for term in _table().terms:
        for parent in term.parents:
            below.setdefault(parent, []).append(term.id)
    return below


@cache
def _names() -> NameIndex:
    return NameIndex({term.id: [term.label, *term.synonyms] for term in _table().terms})
