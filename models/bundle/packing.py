"""Nested dataclasses of tensors, to and from the flat names of a safetensors file.

Field names are therefore part of the bundle format: a stored bundle must open in every later version.
"""

from dataclasses import fields
from typing import Any, TypeVar, get_type_hints

from torch import Tensor

T = TypeVar("T")


def pack(part: Any, name: str, shared: tuple[object, ...] = ()) -> dict[str, Tensor]:
    """Return the tensors of `part` under `name`, but for the `shared` objects, which are stored elsewhere."""
    if isinstance(part, Tensor):
        return {name: part}
    if hasattr(part, "tensors"):
        return {f"{name}.{key}": tensor for key, tensor in part.tensors().items()}
    tensors: dict[str, Tensor] = {}
    for field in fields(part):
        value = getattr(part, field.name)
        if not isinstance(value, tuple(type(each) for each in shared)):
            tensors |= pack(value, f"{name}.{field.name}", shared)
    return tensors


def unpack(kind: type[T], tensors: dict[str, Tensor], name: str, shared: tuple[object, ...] = ()) -> T:
    """Undo `pack`. Raises KeyError if a tensor is missing."""
    builder: Any = kind
    part: T
    if given := [each for each in shared if isinstance(each, kind)]:
        return given[0]
    if hasattr(kind, "from_tensors"):
        prefix = f"{name}."
        own = {key.removeprefix(prefix): each for key, each in tensors.items() if key.startswith(prefix)}
        part = builder.from_tensors(own)
        return part
    parts = {
        field: tensors[f"{name}.{field}"]
        if hint is Tensor
        else unpack(hint, tensors, f"{name}.{field}", shared)
        for field, hint in get_type_hints(kind).items()
    }
    part = builder(**parts)
    return part
