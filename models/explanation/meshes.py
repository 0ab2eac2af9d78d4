"""The maps and morphs as PLY and GLB files."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import trimesh
from trimesh.exchange.gltf import export_glb

from models.explanation.maps import Maps
from models.explanation.render import CLAY, Array
from models.explanation.scales import ASYMMETRY, GRADIENT, PALETTE, Z_SCORE, Scale
from models.result import ModelRef

SPACING_MM = 180.0
# Positions rounded to a binary fraction end in zero bits, and so compress well when stored.
GRID_PER_MM = 64
# glTF's vertex colours are linear, not sRGB (IEC 61966-2-1).
_SRGB = np.arange(256) / 255
_LINEAR = np.rint(255 * np.where(_SRGB < 0.04045, _SRGB / 12.92, ((_SRGB + 0.055) / 1.055) ** 2.4))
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


def heatmap_ply(maps: Maps, in_scan: Array, model: ModelRef) -> bytes:
    """Return the heatmap on the vertices `in_scan`: the face in the scan's own frame and units."""
    colours = GRADIENT.paint(maps.gradient_mm, maps.assessed)
    values = {"gradient": maps.gradient_mm, "z_score": maps.z, "asymmetry": maps.asymmetry_mm}
    properties = {
        **dict(zip(("red", "green", "blue"), colours.T, strict=True)),
        **{name: _rounded(each, 1024).astype(np.float32) for name, each in values.items()},
        "assessed": maps.assessed.astype(np.uint8),
    }
    # Quoting keeps any id on one line of ASCII.
    comments = [f"FaceScreen model {json.dumps(model.id)}", f"reference {model.reference}", _legend(GRADIENT)]
    return write_ply(in_scan, maps.triangles, properties, comments)


def heatmap_glb(maps: Maps, model: ModelRef) -> bytes:
    """Return the heatmap upright, facing +z and in metres, as glTF asks."""
    mesh = _mesh(maps.face_mm / 1000, maps.triangles, GRADIENT.paint(maps.gradient_mm, maps.assessed))
    mesh.vertex_normals = _rounded(maps.normals, 4096)
    return _glb(trimesh.Scene({"heatmap": mesh}), model, {"heatmap": _legend(GRADIENT)})


def explanation_glb(maps: Maps, model: ModelRef) -> bytes:
    """Return six named meshes, upright: the three maps above, and the morphs and expected face below."""
    clay = np.where(maps.assessed[:, None], np.array(CLAY, np.uint8), PALETTE[-1])
    parts = {
        "heatmap": (maps.face_mm, GRADIENT.paint(maps.gradient_mm, maps.assessed)),
        "z_score": (maps.face_mm, Z_SCORE.paint(maps.z, maps.assessed)),
        "asymmetry": (maps.face_mm, ASYMMETRY.paint(maps.asymmetry_mm, maps.paired)),
        "normalised": (maps.face_mm - maps.step_mm, clay),
        "caricature": (maps.face_mm + maps.step_mm, clay),
        "expected": (maps.expected_mm, clay),
    }
    scene = trimesh.Scene()
    for index, (name, (vertices, colours)) in enumerate(parts.items()):
        place = np.diag([0.001, 0.001, 0.001, 1])
        place[:2, 3] = np.array([index % 3 - 1, 1.3 * (0.5 - index // 3)]) * SPACING_MM / 1000
        mesh = _mesh(_rounded(vertices, GRID_PER_MM), maps.triangles, colours)
        scene.add_geometry(mesh, node_name=name, geom_name=name, transform=place)
    legends = {"heatmap": _legend(GRADIENT), "z_score": _legend(Z_SCORE), "asymmetry": _legend(ASYMMETRY)}
    return _glb(scene, model, legends)


def _mesh(vertices: Array, triangles: Array, colours: Array) -> trimesh.Trimesh:
    rgba = np.full((len(colours), 4), 255, np.uint8)
    rgba[:, :3] = _LINEAR[colours]
    return trimesh.Trimesh(vertices, triangles, vertex_colors=rgba, process=False)


def _glb(scene: trimesh.Scene, model: ModelRef, legends: Mapping[str, str]) -> bytes:
    def describe(tree: dict[str, Any]) -> None:
        tree["asset"]["extras"] = {"model": model.model_dump(), "legends": legends}

    data: bytes = export_glb(scene, tree_postprocessor=describe, unitize_normals=False)
    return data


def _legend(scale: Scale) -> str:
    return (
        f"{scale.title}: blue -{scale.limit:g} {scale.unit} ({scale.low}), white 0, "
        f"red +{scale.limit:g} {scale.unit} ({scale.high}), grey not assessed"
    )


def _rounded(values: Array, per_unit: int) -> Array:
    rounded: Array = np.rint(values * per_unit) / per_unit
    return rounded
