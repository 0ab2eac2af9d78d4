"""Binary glTF 2.0: every mesh of the default scene, where its nodes place it."""

import json
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from models.scan import refusals
from models.scan.mesh import Floats, Integers, Scan, rows_of_three

Json = dict[str, Any]

# A scan's description takes kilobytes, and parsed JSON takes many times its size in memory.
MAX_JSON_BYTES = 2**24
# A scan comes in a few parts; nodes that share a mesh could ask for any number.
MAX_PARTS = 50_000
TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = 4, 5, 6
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_COMPRESSION = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}


def read_glb(data: bytes) -> Scan:
    try:
        return _assemble(*_chunks(data))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise refusals.damaged("its glTF description is not valid") from None


def _chunks(data: bytes) -> tuple[Json, memoryview]:
    if len(data) < 20:
        raise refusals.overclaimed()
    version, length, json_bytes = struct.unpack_from("<III", data, 4)
    if version != 2:
        raise refusals.unsupported("glTF versions other than 2")
    if max(length, 20 + json_bytes) > len(data):
        raise refusals.overclaimed()
    if json_bytes > MAX_JSON_BYTES:
        raise refusals.unsupported("GLB files that hold their data as text")
    document: Json = json.loads(data[20 : 20 + json_bytes])
    if _COMPRESSION.intersection(document.get("extensionsRequired", [])):
        raise refusals.unsupported("compressed GLB files", "Export without Draco or meshopt compression.")
    return document, memoryview(data)[28 + json_bytes : length]


def _assemble(document: Json, binary: memoryview) -> Scan:
    vertices, triangles = [], []
    vertex_count = triangle_count = 0
    for number, (primitive, transform) in enumerate(_primitives(document)):
        if number == MAX_PARTS:
            raise refusals.unsupported(f"GLB scenes of more than {MAX_PARTS:,} parts")
        points = _accessor(document, binary, primitive["attributes"]["POSITION"], 3)
        indices = _accessor(document, binary, primitive["indices"], 1) if "indices" in primitive else None
        mode, corner_count = primitive.get("mode", TRIANGLES), len(points if indices is None else indices)
        triangle_count += corner_count // 3 if mode == TRIANGLES else corner_count * (mode > TRIANGLES)
        refusals.check_counts(vertices=vertex_count + len(points), triangles=triangle_count)
        corners = np.arange(len(points)) if indices is None else indices[:, 0].astype(np.int64)
        if len(corners) and corners.max() >= len(points):
            raise refusals.invalid_indices()
        vertices.append(points @ transform[:3, :3].T + transform[:3, 3])
        triangles.append(_triangles(corners, mode) + vertex_count)
        vertex_count += len(points)
    return Scan(rows_of_three(vertices, np.float64), rows_of_three(triangles, np.int64))


def _primitives(document: Json) -> Iterator[tuple[Json, Floats]]:
    if document.get("scenes"):
        nodes, roots = document.get("nodes"), document["scenes"][document.get("scene", 0)].get("nodes", [])
    else:
        nodes = [{"mesh": index} for index in range(len(document.get("meshes", [])))]
        roots = range(len(nodes))
    waiting, seen = [(index, np.eye(4)) for index in reversed(roots)], set()
    while waiting:
        index, parent = waiting.pop()
        if index in seen or nodes is None:
            raise refusals.damaged("its nodes do not form a tree")
        seen.add(index)
        node = nodes[index]
        transform = parent @ _transform(node)
        waiting.extend((child, transform) for child in reversed(node.get("children", [])))
        if "mesh" in node:
            yield from ((part, transform) for part in document["meshes"][node["mesh"]]["primitives"])


def _transform(node: Json) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T
    transform = np.eye(4)
    rotation = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix()
    transform[:3, :3] = rotation * np.array(node.get("scale", 1), np.float64)
    transform[:3, 3] = node.get("translation", 0)
    return transform


def _accessor(document: Json, binary: memoryview, index: int, width: int) -> NDArray[Any]:
    """Return a (count, width) view of the binary chunk."""
    accessor = document["accessors"][index]
    if "sparse" in accessor or "bufferView" not in accessor:
        raise refusals.unsupported("GLB files with sparse geometry")
    view = document["bufferViews"][accessor["bufferView"]]
    if "uri" in document["buffers"][view["buffer"]]:
        raise refusals.unsupported("GLB files that keep their geometry in another file")
    dtype, count = np.dtype(_COMPONENTS[accessor["componentType"]]), accessor["count"]
    stride = max(view.get("byteStride", 0), width * dtype.itemsize)
    held = binary[view.get("byteOffset", 0) :][: view["byteLength"]][accessor.get("byteOffset", 0) :]
    if (count - 1) * stride + width * dtype.itemsize > len(held):
        raise refusals.overclaimed()
    values: NDArray[Any] = np.ndarray((count, width), dtype, held, strides=(stride, dtype.itemsize))
    return np.maximum(values / np.iinfo(dtype).max, -1) if accessor.get("normalized") else values


def _triangles(corners: Integers, mode: int) -> Integers:
    if mode == TRIANGLES:
        return corners.reshape(-1, 3)
    if mode not in (TRIANGLE_STRIP, TRIANGLE_FAN):
        return np.empty((0, 3), np.int64)  # Points and lines have no surface.
    steps = np.arange(len(corners) - 2)
    if mode == TRIANGLE_FAN:
        return corners[np.stack([0 * steps, steps + 1, steps + 2], axis=1)]
    return corners[np.stack([steps, steps + 1 + steps % 2, steps + 2 - steps % 2], axis=1)]
