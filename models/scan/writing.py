"""Writes a mesh as PLY."""

from collections.abc import Mapping, Sequence

import numpy as np

from models.geometry.mesh import Array

_PLY_TYPES = {"<f4": "float", "<f8": "double", "|u1": "uchar"}


def write_ply(
    vertices: Array, triangles: Array, properties: Mapping[str, Array], comments: Sequence[str] = ()
) -> bytes:
    """Return a binary PLY. trimesh writes neither comments nor double-precision positions."""
    # Far from the origin, single precision would show as steps on the surface.
    precision = np.float32 if np.abs(vertices).max() < 100 * np.ptp(vertices[:, 0]) else np.float64
    columns = {**dict(zip("xyz", vertices.T.astype(precision), strict=True)), **properties}
    rows = np.empty(
        len(vertices), [(name, column.dtype.newbyteorder("<")) for name, column in columns.items()]
    )
    for name, column in columns.items():
        rows[name] = column
    faces = np.empty(len(triangles), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, triangles
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {comment}" for comment in comments),
        f"element vertex {len(rows)}",
        *(f"property {_PLY_TYPES[rows.dtype[name].str]} {name}" for name in columns),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    return "\n".join(header).encode("ascii") + rows.tobytes() + faces.tobytes()
