"""Writes coloured meshes as binary glTF 2.0.

trimesh's writer takes ten times as long, which is a tenth of a screening, and doubles the indices' size.
"""

import json
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.geometry.mesh import Array

# Positions rounded to a binary fraction end in zero bits, and so compress well when stored.
GRID_PER_METRE = 2**16
# glTF's vertex colours are linear, not sRGB (IEC 61966-2-1).
_SRGB = np.arange(256) / 255
_LINEAR = np.rint(255 * np.where(_SRGB < 0.04045, _SRGB / 12.92, ((_SRGB + 0.055) / 1.055) ** 2.4)).astype(
    "u1"
)
_COMPONENT_TYPES = {"uint8": 5121, "uint16": 5123, "float32": 5126}
_VERTEX_DATA, _INDEX_DATA = 34962, 34963


@dataclass(frozen=True)
class Part:
    vertices_mm: Array  # (V, 3), with y up and the face towards +z, as glTF has them
    colours: Array  # (V, 3) sRGB bytes
    normals: Array | None = None
    place_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)


class _Buffer:
    def __init__(self) -> None:
        self.data = bytearray()
        self.views: list[dict[str, Any]] = []
        self.accessors: list[dict[str, Any]] = []

    def add(self, array: Array, **more: Any) -> int:
        """Append indices, or (V, K) vertex data, and return their accessor's index."""
        kind, target = ("SCALAR", _INDEX_DATA) if array.ndim == 1 else (f"VEC{array.shape[1]}", _VERTEX_DATA)
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": array.nbytes, "target": target}
        layout = {"componentType": _COMPONENT_TYPES[array.dtype.name], "count": len(array), "type": kind}
        self.accessors.append({"bufferView": len(self.views), **layout, **more})
        self.views.append(view)
        self.data += array.tobytes() + bytes(-array.nbytes % 4)
        return len(self.accessors) - 1


def write_glb(parts: Mapping[str, Part], triangles: Array, extras: Mapping[str, Any]) -> bytes:
    """Return named meshes that share their triangles, in metres, with `extras` in the file's `asset`."""
    buffer = _Buffer()
    indices = buffer.add(triangles.astype("<u2").ravel())
    meshes = [
        {
            "name": name,
            "primitives": [{"attributes": _attributes(part, buffer), "indices": indices, "mode": 4}],
        }
        for name, part in parts.items()
    ]
    nodes = [
        {"name": name, "mesh": index, "translation": [mm / 1000 for mm in part.place_mm]}
        for index, (name, part) in enumerate(parts.items())
    ]
    tree = {
        "asset": {"version": "2.0", "generator": "FaceScreen", "extras": extras},
        "scene": 0,
        "scenes": [{"nodes": list(range(len(nodes)))}],
        "nodes": nodes,
        "meshes": meshes,
        "accessors": buffer.accessors,
        "bufferViews": buffer.views,
        "buffers": [{"byteLength": len(buffer.data)}],
    }
    text = json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON"),
        text,
        struct.pack("<I4s", len(buffer.data), b"BIN"),
        buffer.data,
    )
    return b"".join([struct.pack("<4sII", b"glTF", 2, 12 + sum(map(len, chunks))), *chunks])


def _attributes(part: Part, buffer: _Buffer) -> dict[str, int]:
    metres = (np.rint(part.vertices_mm * (GRID_PER_METRE / 1000)) / GRID_PER_METRE).astype("<f4")
    axes = metres.T.copy()
    rgba = np.full((len(metres), 4), 255, np.uint8)
    rgba[:, :3] = _LINEAR.take(part.colours)
    attributes = {
        "POSITION": buffer.add(metres, min=axes.min(1).tolist(), max=axes.max(1).tolist()),
        "COLOR_0": buffer.add(rgba, normalized=True),
    }
    if part.normals is not None:
        attributes["NORMAL"] = buffer.add((np.rint(part.normals * 4096) / 4096).astype("<f4"))
    return attributes
