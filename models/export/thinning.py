"""A light copy of a scan, for pictures and the viewer."""

import numpy as np

from models.geometry.mesh import Array

# Vertex indices are stored in 16 bits.
MOST_VERTICES = 65_535
# An even sample of this many triangles gives the scan's area to a few per cent.
AREA_SAMPLE = 5000


def crop(vertices: Array, triangles: Array, centre: Array, radius: float) -> Array:
    """Return the triangles that lie within `radius` of `centre`."""
    offsets = vertices - centre
    near = np.einsum("vi,vi->v", offsets, offsets) < radius**2
    kept: Array = triangles.compress(near[triangles[:, 0]] & near[triangles[:, 1]] & near[triangles[:, 2]], 0)
    return kept


def thin(vertices: Array, triangles: Array, about: int) -> tuple[Array, Array]:
    """Return a mesh of about so many vertices or fewer, by merging those that share a cell of a grid.

    Vertex clustering (Rossignac and Borrel 1993). Vertices that no triangle uses are dropped.
    """
    used = np.zeros(len(vertices), bool)
    used[triangles] = True
    points, triangles = vertices.compress(used, 0), (np.cumsum(used) - 1)[triangles]
    if len(points) > about:
        points, triangles = _clustered(points, triangles, about)
    # A surface has two triangles to a vertex. Only a tangle has many more, and a sample shows it as well.
    return points, triangles[:: len(triangles) // (8 * about) + 1]


def _clustered(points: Array, triangles: Array, about: int) -> tuple[Array, Array]:
    a, b, c = points[triangles[:: len(triangles) // AREA_SAMPLE + 1]].transpose(1, 0, 2)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    # A few huge triangles, such as spikes, must not coarsen the rest. A surface crosses 1.5 cells per cell².
    area = areas.clip(max=np.quantile(areas, 0.98)).mean() * len(triangles)
    cell = max(np.sqrt(1.5 * area / about), np.ptp(points) * 1e-9)
    while (cluster := _cells(points, cell)).max() >= min(2 * about, MOST_VERTICES):
        cell *= 1.5
    centres = np.stack([np.bincount(cluster, axis) for axis in points.T], 1) / np.bincount(cluster)[:, None]
    merged = cluster[triangles]
    a, b, c = merged.T
    return centres, merged.compress((a != b) & (b != c) & (c != a), 0)


def _cells(points: Array, cell: float) -> Array:
    """Number the occupied cells, and return each point's."""
    x, y, z = np.floor((points - points[0]) / cell).astype(np.int64).T
    return np.unique((x << 42) + (y << 21) + z, return_inverse=True)[1]
