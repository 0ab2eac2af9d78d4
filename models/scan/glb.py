"""Binary glTF 2.0: every mesh of the default scene, in its default shape, where its nodes place it."""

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
    vertex_count = triangle_count = moved_count = 0
    for number, (primitive, weights, transform) in enumerate(_primitives(document)):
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
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                points = points + weight * _accessor(document, binary, target["POSITION"], 3).reshape(
                    points.shape
                )
                moved_count += len(points)
                refusals.check_counts(vertices=moved_count)
        vertices.append(points @ transform[:3, :3].T + transform[:3, 3])
        triangles.append(_triangles(corners, mode) + vertex_count)
        vertex_count += len(points)
    return Scan(rows_of_three(vertices, np.float64), rows_of_three(triangles, np.int64))


def _primitives(document: Json) -> Iterator[tuple[Json, list[float], Floats]]:
    """Yield each part, the weights of its morph targets, and its place."""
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
            mesh = document["meshes"][node["mesh"]]
            weights = node.get("weights", mesh.get("weights", []))
            yield from ((part, weights, transform) for part in mesh["primitives"])


def _transform(node: Json) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T
    transform = np.eye(4)
    rotation = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix()
    transform[:3, :3] = rotation * np.array(node.get("scale", 1), np.float64)
    transform[:3, 3] = node.get("translation", 0)
    return transform


def _accessor(document: Json, binary: memoryview, index: int, width: int) -> NDArray[Any]:
    """Return (count, width) values. Sparse ones, as morph targets often are, replace some of the rest."""
    accessor = document["accessors"][index]
    dtype, count = np.dtype(_COMPONENTS[accessor["componentType"]]), accessor["count"]
    if "bufferView" in accessor:
        values = _view(document, binary, accessor, (count, width), dtype)
    elif count <= len(binary):  # Zeros take no room, but the vertices that they move do.
        refusals.check_counts(vertices=count)
        values = np.zeros((count, width), dtype)
    else:
        raise refusals.overclaimed()
    if sparse := accessor.get("sparse"):
        index_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
        chosen = _view(document, binary, sparse["indices"], (sparse["count"], 1), index_type)[:, 0]
        values = values.copy()
        values[chosen] = _view(document, binary, sparse["values"], (sparse["count"], width), dtype)
    return np.maximum(values / np.iinfo(dtype).max, -1) if accessor.get("normalized") else values


def _view(
    document: Json, binary: memoryview, source: Json, shape: tuple[int, int], dtype: np.dtype[Any]
) -> NDArray[Any]:
    view, (count, width) = document["bufferViews"][source["bufferView"]], shape
    if "uri" in document["buffers"][view["buffer"]]:
        raise refusals.unsupported("GLB files that keep their geometry in another file")
    stride = max(view.get("byteStride", 0), width * dtype.itemsize)
    held = binary[view.get("byteOffset", 0) :][: view["byteLength"]][source.get("byteOffset", 0) :]
    if (count - 1) * stride + width * dtype.itemsize > len(held):
        raise refusals.overclaimed()
    return np.ndarray(shape, dtype, held, strides=(stride, dtype.itemsize))


def _triangles(corners: Integers, mode: int) -> Integers:
    if mode == TRIANGLES:
        return corners.reshape(-1, 3)
    if mode not in (TRIANGLE_STRIP, TRIANGLE_FAN):
        return np.empty((0, 3), np.int64)  # Points and lines have no surface.
    steps = np.arange(len(corners) - 2)
    if mode == TRIANGLE_FAN:
        return corners[np.stack([0 * steps, steps + 1, steps + 2], axis=1)]
    return corners[np.stack([steps, steps + 1 + steps % 2, steps + 2 - steps % 2], axis=1)]
