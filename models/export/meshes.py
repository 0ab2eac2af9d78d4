"""The maps and morphs as PLY and GLB files."""

import json

import numpy as np

from models.explanation.maps import Maps
from models.export.glb import Part, write_glb
from models.export.render import CLAY
from models.export.scales import ASYMMETRY, GRADIENT, PALETTE, Z_SCORE, Scale
from models.geometry.mesh import Array
from models.result import ModelRef
from models.scan.writing import write_ply

SPACING_MM = 180.0
# Values rounded to a binary fraction end in zero bits, and so compress well when stored.
GRID_PER_UNIT = 1024


def heatmap_ply(maps: Maps, in_scan: Array, model: ModelRef) -> bytes:
    """Return the heatmap on the vertices `in_scan`: the face in the scan's own frame and units."""
    colours = GRADIENT.paint(maps.gradient_mm, maps.assessed)
    values = {"gradient": maps.gradient_mm, "z_score": maps.z, "asymmetry": maps.asymmetry_mm}
    properties = {
        **dict(zip(("red", "green", "blue"), colours.T, strict=True)),
        **{
            name: (np.rint(each * GRID_PER_UNIT) / GRID_PER_UNIT).astype(np.float32)
            for name, each in values.items()
        },
        "assessed": maps.assessed.astype(np.uint8),
    }
    # Quoting keeps any id on one line of ASCII.
    comments = [f"FaceScreen model {json.dumps(model.id)}", f"reference {model.reference}", _legend(GRADIENT)]
    return write_ply(in_scan, maps.triangles, properties, comments)


def heatmap_glb(maps: Maps, model: ModelRef) -> bytes:
    """Return the heatmap upright, facing +z and in metres, as glTF asks."""
    part = Part(maps.face_mm, GRADIENT.paint(maps.gradient_mm, maps.assessed), maps.normals)
    extras = {"model": model.model_dump(), "legends": {"heatmap": _legend(GRADIENT)}}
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
    legends = {"heatmap": _legend(GRADIENT), "z_score": _legend(Z_SCORE), "asymmetry": _legend(ASYMMETRY)}
    return write_glb(parts, maps.triangles, {"model": model.model_dump(), "legends": legends})


def _legend(scale: Scale) -> str:
    return (
        f"{scale.title}: blue -{scale.limit:g} {scale.unit} ({scale.low}), white 0, "
        f"red +{scale.limit:g} {scale.unit} ({scale.high}), grey not assessed"
    )
