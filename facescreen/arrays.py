"""Registration for a researcher's own program: arrays in, arrays out."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.anatomy import LANDMARKS
from models.cohort.sources import ModelSource
from models.geometry.template import Template
from models.hints import Hints
from models.registration.masks import Mask
from models.registration.registrar import Registrar
from models.result import Point, Refused, Units
from models.scan import Scan, prepared, read_mesh, scan_bytes
from models.scan.landmark_names import canonical_name
from models.subject import parse_units

__all__ = ["Refused", "RegisteredFace", "register"]


@dataclass(frozen=True)
class RegisteredFace:
    """A template laid on a scan. Coordinates are in the scan's own frame and units."""

    vertices: NDArray[np.float64]  # (V, 3), in the template's order
    triangles: NDArray[np.int64]  # (F, 3), the template's
    assessed: NDArray[np.bool_]  # (V,), false where a vertex was filled in, as under hair or in a hole
    landmarks: dict[str, NDArray[np.float64]]  # FaceScreen's, by name, whichever the template
    units: Units


def register(
    vertices: ArrayLike,
    triangles: ArrayLike | None,
    *,
    template: str | Path | tuple[ArrayLike, ArrayLike] | None = None,
    units: str | None = None,
    landmarks: Mapping[str, ArrayLike] | None = None,
    mirrored: bool = False,
    model: str | Path | None = None,
) -> RegisteredFace:
    """Bring a scan into correspondence, with no need of age, sex or landmarks.

    `vertices` are (N, 3), and `triangles` are (F, 3) indices from 0, or None for a point cloud. `template`
    is your own mask, as a mesh file or as its vertices and triangles; by default it is FaceScreen's.
    Raises Refused, with a `refusal`, for a scan or template that is no usable face, and ValueError for an
    argument of the wrong form.
    """
    scan = prepared(_mesh(vertices, triangles))
    points = tuple(_landmark(label, point) for label, point in (landmarks or {}).items())
    hints = Hints(parse_units(units) if units else None, points=points, mirrored=mirrored)
    bundle = ModelSource(Path(model) if model else None, os.environ.get("FACESCREEN_DEVICE") or "auto").load()
    mask = None if template is None else _mask(_content(template), bundle.registrar, bundle.template)
    found = bundle.registrar.register(scan, hints)
    placed = dict(zip(LANDMARKS, found.to_scan(found.landmarks_mm(bundle.template)), strict=True))
    if mask is None:
        face, assessed = found.to_scan(found.face_mm), found.assessed.cpu().numpy()
        return RegisteredFace(
            face, bundle.template.triangles.cpu().numpy().copy(), assessed, placed, found.units
        )
    face, assessed = mask.on(scan, found)
    return RegisteredFace(face, mask.triangles.copy(), assessed, placed, found.units)


def _mesh(vertices: ArrayLike, triangles: ArrayLike | None) -> Scan:
    points = np.array(vertices, np.float64, order="C")
    corners = np.empty((0, 3)) if triangles is None else np.asarray(triangles)
    for name, array in (("vertices", points), ("triangles", corners)):
        if array.ndim != 2 or array.shape[1] != 3:
            raise ValueError(f"The {name} must be an array with three columns, not of shape {array.shape}.")
    if corners.dtype.kind not in "iu" and (corners.dtype.kind != "f" or (corners % 1).any()):
        raise ValueError("The triangles must be whole numbers: rows of the vertices, counted from 0.")
    if corners.size and corners.min() >= 1 and corners.max() == len(points):
        raise ValueError("The triangles count from 1, as in MATLAB and R. Subtract 1 from them.")
    return Scan(points, corners.astype(np.int64, order="C"))


def _landmark(label: str, point: ArrayLike) -> tuple[str, Point]:
    name, place = canonical_name(label), np.asarray(point, np.float64)
    if name is None:
        raise ValueError(f"{label!r} is not a landmark. The names are {', '.join(LANDMARKS)}.")
    if place.shape != (3,) or not np.isfinite(place).all():
        raise ValueError(f"The landmark {label!r} must be three finite numbers.")
    return name, tuple(place.tolist())


def _content(template: str | Path | tuple[ArrayLike, ArrayLike]) -> bytes | tuple[bytes, bytes]:
    """Return what a prepared mask is remembered by, so that a changed file or array is prepared again."""
    if isinstance(template, str | Path):
        return scan_bytes(Path(template))
    mask = _mesh(*template)
    return mask.vertices.tobytes(), mask.triangles.tobytes()


@lru_cache(maxsize=2)
def _mask(content: bytes | tuple[bytes, bytes], registrar: Registrar, ours: Template) -> Mask:
    if isinstance(content, bytes):
        return Mask.of(read_mesh(content), registrar, ours)
    vertices, triangles = np.frombuffer(content[0], np.float64), np.frombuffer(content[1], np.int64)
    return Mask.of(_mesh(vertices.reshape(-1, 3), triangles.reshape(-1, 3)), registrar, ours)
