"""Operators on a triangle mesh that depend on no scan, and so are built once, with SciPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import Delaunay, KDTree

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


def edges(triangles: Indices) -> tuple[Indices, NDArray[np.bool_]]:
    """Return the (E, 2) edges, each once, and whether each lies on the rim."""
    pairs = np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    base = triangles.max() + 1
    keys, uses = np.unique(pairs[:, 0] * base + pairs[:, 1], return_counts=True)
    return np.column_stack(np.divmod(keys, base)), uses == 1


def rim(triangles: Indices) -> Indices:
    pairs, on_rim = edges(triangles)
    return np.unique(pairs[on_rim])


def adjacency(triangles: Indices, count: int) -> sparse.csr_array:
    pairs, _ = edges(triangles)
    upper = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return (upper + upper.T).tocsr()


def laplacian(weights: sparse.csr_array) -> sparse.csr_array:
    return (sparse.diags_array(weights.sum(axis=1)) - weights).tocsr()


def cotangent_weights(vertices: Floats, triangles: Indices) -> sparse.csr_array:
    """Return (cot a + cot b) / 2 for each edge (Pinkall and Polthier 1993)."""
    corner, first, second = (np.roll(triangles, -shift, axis=1).ravel() for shift in range(3))
    u, v = vertices[first] - vertices[corner], vertices[second] - vertices[corner]
    halves = (u * v).sum(1) / np.linalg.norm(np.cross(u, v), axis=1) / 2
    weights = sparse.coo_array((halves, (first, second)), shape=(len(vertices),) * 2)
    return (weights + weights.T).tocsr()


def flatten(vertices: Floats, triangles: Indices, rough: Floats, pinned: Indices) -> Floats:
    """Return the harmonic map to the plane that agrees with the (V, 2) map `rough` at `pinned`.

    It nearly keeps angles, so a Delaunay triangulation in the plane is a good one on the surface,
    even under the nose, which a projection would fold.
    """
    free = np.setdiff1d(np.arange(len(vertices)), pinned)
    rows = laplacian(cotangent_weights(vertices, triangles))[free]
    flat = rough.copy()
    flat[free] = splu(rows[:, free].tocsc()).solve(-(rows[:, pinned] @ rough[pinned]))
    return flat


def stereographic(offsets: Floats) -> Floats:
    """Project (N, 3) directions onto the plane, with +z at the origin."""
    return np.asarray(offsets[:, :2] / (np.linalg.norm(offsets, axis=1) + offsets[:, 2])[:, None])


def interpolation(corners: Indices, weights: Floats, count: int) -> sparse.csr_array:
    """Return the (N, count) matrix that blends each row's `corners` by its `weights`."""
    rows = np.repeat(np.arange(len(corners)), corners.shape[1])
    return sparse.csr_array((weights.ravel(), (rows, corners.ravel())), shape=(len(corners), count))


def locate(triangulation: Delaunay, points: Floats) -> tuple[Indices, Floats]:
    """Return the corners of the plane triangle that holds each point, and its barycentric weights."""
    cells = triangulation.find_simplex(points, tol=1e-7)
    if (cells < 0).any():
        raise ValueError("A point lies outside the triangulation.")
    affine = triangulation.transform[cells]
    two = np.einsum("nij,nj->ni", affine[:, :2], points - affine[:, 2])
    return triangulation.simplices[cells].astype(np.int64), np.column_stack([two, 1 - two.sum(1)])


def farthest_points(points: Floats, chosen: Floats, count: int, crowding: Floats | float = 1.0) -> Indices:
    """Pick `count` of `points`, each as far as can be from `chosen` and from those before it.

    Distances are multiplied by `crowding`, so picks lie closer together where it is large.
    """
    columns = np.ascontiguousarray(points.T, dtype=np.float32)
    gaps = KDTree(chosen).query(points)[0].astype(np.float32) ** 2
    scale = np.square(crowding, dtype=np.float32)
    picks = np.empty(count, dtype=np.int64)
    for turn in range(count):
        picks[turn] = pick = (gaps * scale).argmax()
        gaps = np.minimum(gaps, np.square(columns - columns[:, pick, None]).sum(0))
    return picks
