"""The maps and morphs as PLY and GLB files."""

import json
from collections.abc import Mapping

import numpy as np

from models.explanation.maps import Maps
from models.export.glb import Part, write_glb
from models.export.render import CLAY
from models.export.scales import ASYMMETRY, GRADIENT, PALETTE, Z_SCORE, Layer
from models.export.shown import Shown
from models.result import ModelRef
from models.scan.writing import write_ply

SPACING_MM = 180.0
# Values rounded to a binary fraction end in zero bits, and so compress well when stored.
GRID_PER_UNIT = 1024


def map_ply(face: Shown, layers: Mapping[str, Layer], model: ModelRef) -> bytes:
    """Return the face in the scan's frame and units, with each layer's values and the first's colours."""
    first, *_ = layers.values()
    properties = {
        **dict(zip(("red", "green", "blue"), first.colours().T, strict=True)),
        **{
            name: (np.rint(layer.values * GRID_PER_UNIT) / GRID_PER_UNIT).astype(np.float32)
            for name, layer in layers.items()
        },
        "assessed": first.assessed.astype(np.uint8),
    }
    # Quoting keeps any id on one line of ASCII.
    comments = [
        f"FaceScreen model {json.dumps(model.id)}",
        f"reference {model.reference}",
        first.scale.legend,
    ]
    # In a mirrored scan's frame, the same winding would face inward.
    triangles = face.triangles[:, ::-1] if np.linalg.det(face.to_scan) < 0 else face.triangles
    return write_ply(face.in_scan, triangles, properties, comments)


def heatmap_glb(maps: Maps, model: ModelRef) -> bytes:
    """Return the heatmap upright, facing +z and in metres, as glTF asks."""
    part = Part(maps.face_mm, GRADIENT.paint(maps.gradient_mm, maps.assessed), maps.normals)
    extras = {"model": model.model_dump(), "legends": {"heatmap": GRADIENT.legend}}
    return write_glb({"heatmap": part}, maps.triangles, extras)


def explanation_glb(maps: Maps, model: ModelRef) -> bytes:
    """Return six named meshes, upright: the three maps above, and the morphs and expected face below."""
    clay = np.where(maps.assessed[:, None], np.array(CLAY, np.uint8), PALETTE[-1])
    shown = {
        "heatmap": (maps.face_mm, GRADIENT.paint(maps.gradient_mm, maps.assessed)),
        "z_score": (maps.face_mm, Z_SCORE.paint(maps.z, maps.assessed)),
        "asymmetry": (maps.face_mm, ASYMMETRY.paint(maps.asymmetry_mm, maps.paired)),
        "normalised": (maps.face_mm - maps.step_mm, clay),
        "caricature": (maps.face_mm + maps.step_mm, clay),
        "expected": (maps.expected_mm, clay),
    }
    places = [(column * SPACING_MM, row * SPACING_MM, 0.0) for row in (0.6, -0.6) for column in (-1, 0, 1)]
    parts = {name: Part(*shown[name], place_mm=place) for name, place in zip(shown, places, strict=True)}
    legends = {"heatmap": GRADIENT.legend, "z_score": Z_SCORE.legend, "asymmetry": ASYMMETRY.legend}
    return write_glb(parts, maps.triangles, {"model": model.model_dump(), "legends": legends})
