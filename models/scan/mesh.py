"""From a file's vertices and polygons to one checked, welded triangle mesh."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from models.scan import refusals

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Number = TypeVar("Number", bound=np.generic)
Space = Literal["LPS", "RAS"]

# Beyond this a double no longer resolves a face. Some scanners write FLT_MAX for a missing point.
MAX_COORDINATE = 1e12
# An odd constant with well-mixed bits (2^64 over the golden ratio), for hashing rows.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Scan:
    """A triangle mesh in the file's own frame and units."""

    vertices: Floats  # (N, 3)
    triangles: Integers  # (F, 3)
    _: KW_ONLY
    space: Space = "LPS"  # What 3D Slicer takes the frame to be: LPS, unless the file is tagged.
    meshed: bool = True  # False if the file held only points, and the triangles were made on reading it.


def rows_of_three(parts: Iterable[NDArray[Number]], dtype: type[Number]) -> NDArray[Number]:
    return np.concatenate([np.empty((0, 3), dtype), *parts])


def ranks(sizes: Integers) -> Integers:
    """Return 0..n-1 for each n of `sizes`, end to end."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def triangulate(corners: Integers, sizes: Integers) -> Integers:
    """Split polygons into fans. `corners` lists them end to end, and `sizes` gives their lengths."""
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    if (sizes < 3).any():
        raise refusals.damaged("a face has fewer than three corners")
    hubs = np.repeat(np.cumsum(sizes) - sizes, sizes - 2)
    spokes = hubs + ranks(sizes - 2) + 1
    return np.stack([corners[hubs], corners[spokes], corners[spokes + 1]], axis=1)


def check(scan: Scan) -> None:
    if len(scan.vertices) == 0:
        raise refusals.invalid_indices() if len(scan.triangles) else refusals.empty()
    if not -MAX_COORDINATE < scan.vertices.min() <= scan.vertices.max() < MAX_COORDINATE:
        raise refusals.invalid_coordinates()
    if scan.triangles.min(initial=0) < 0 or scan.triangles.max(initial=0) >= len(scan.vertices):
        raise refusals.invalid_indices()


def weld(scan: Scan) -> Scan:
    """Join vertices that share a position, and keep each triangle once. The surface is unchanged."""
    vertices = scan.vertices + 0.0  # Gives -0.0 the bits of 0.0.
    triangles = _distinct(_first_equal([*vertices.view(np.uint64).T]).take(scan.triangles))
    if len(triangles) == 0:
        raise refusals.point_cloud("Its triangles have no area")
    used = np.zeros(len(vertices), bool)
    used[triangles] = True
    if used.all():
        return Scan(vertices, triangles)
    return Scan(vertices.compress(used, axis=0), (np.cumsum(used) - 1).take(triangles))


def distinct_points(points: Floats) -> Floats:
    first = _first_equal([*(points + 0.0).view(np.uint64).T])
    return points.compress(first == np.arange(len(points)), axis=0)


def _distinct(triangles: Integers) -> Integers:
    """Drop triangles with a repeated corner, and the second copies of a double-sided export."""
    a, b, c = triangles.T.astype(np.uint32, order="C")
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    middle = a ^ b ^ c ^ low ^ high
    first = _first_equal([low, middle, high])
    keep = (low < middle) & (middle < high) & (first == np.arange(len(first)))
    return triangles if keep.all() else triangles.compress(keep, axis=0)


def _first_equal(columns: Sequence[NDArray[np.unsignedinteger]]) -> Integers:
    """Return, for each column of three rows, the index of the first one equal to it.

    Sorting one hash is many times quicker than sorting by three keys. Neighbours are then compared
    in full, so a collision cannot join two different columns.
    """
    keys = np.zeros(len(columns[0]), np.uint64)
    for row in columns:
        keys ^= row
        keys ^= keys >> np.uint64(32)
        keys *= _MIXER
    first, ranked = np.arange(len(keys)), np.sort(keys)
    tied = ranked[1:][ranked[1:] == ranked[:-1]]
    if len(tied) == 0:
        return first
    # Ranking is slower than sorting, so only the keys that start as a tied one does are ranked.
    starts_tie = np.zeros(2**16, bool)
    starts_tie[tied >> np.uint64(48)] = True
    suspects = np.flatnonzero(starts_tie.take((keys >> np.uint64(48)).view(np.int64)))
    order = suspects[np.argsort(keys[suspects])]
    starts_run = np.zeros(len(order), bool)
    starts_run[0] = True
    for row in columns:
        starts_run[1:] |= np.diff(row[order]) != 0
    first[order] = np.minimum.reduceat(order, np.flatnonzero(starts_run))[np.cumsum(starts_run) - 1]
    return first
