"""The scan in its own colours: a mesh for the 3D view, and a photograph from the front."""

import io
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from models.export.png import png
from models.export.render import project, visible_values
from models.export.shown import Shown
from models.export.thinning import thin
from models.geometry.mesh import Array
from models.scan.colour import Colour, Texture

PHOTO_SIZE = (680, 760)
# The photograph reaches this many times as far as the face, to take in the ears and some hair.
PHOTO_FRAME = 1.22
# More would be slow to send and to draw. A scan this dense shows its colour well enough at its vertices.
MOST_TRIANGLES = 300_000
THINNED_VERTICES = 120_000
# Some graphics cards take no larger image.
MOST_IMAGE_SIDE = 4096


@dataclass(frozen=True)
class ColouredMesh:
    vertices: Array  # (N, 3)
    triangles: Array  # (F, 3)
    # With an image, each vertex's (N, 2) place in it, from 0 to 1. Without one, its (N, 3) sRGB colour.
    values: Array
    image: Array | None = None  # (H, W, 3)

    @classmethod
    def of(cls, vertices: Array, triangles: Array, colour: Colour) -> "ColouredMesh":
        """Return the vertices that the triangles use, with a colour that is given for each corner."""
        corners = colour.uv if isinstance(colour, Texture) else colour.corners
        image = colour.image if isinstance(colour, Texture) else None
        values = np.zeros((len(vertices), corners.shape[2]), corners.dtype)
        values[triangles] = corners
        if len(triangles) > MOST_TRIANGLES:
            colours = values if image is None else _sample(image, values)
            points, triangles = thin(np.column_stack([vertices, colours]), triangles, THINNED_VERTICES)
            return cls(points[:, :3], triangles, points[:, 3:])
        # Along a seam of the texture, a vertex has several places in the image, and needs a copy for each.
        seam = (values[triangles] != corners).any(2)
        points = np.vstack(
            [np.hstack([vertices, values]), np.hstack([vertices[triangles[seam]], corners[seam]])]
        )
        split = triangles.copy()
        split[seam] = np.arange(len(vertices), len(points))
        points, split = thin(points, split, len(points))
        return cls(points[:, :3], split, points[:, 3:], image)

    def arrays(self) -> dict[str, Array]:
        """Return what the 3D view needs besides the positions."""
        triangles = {"scan_triangles": self.triangles.astype(np.uint32)}
        if self.image is None:
            return triangles | {"colours": np.rint(self.values).astype(np.uint8)}
        uv = np.rint(self.values * np.iinfo(np.uint16).max).astype(np.uint16)
        return triangles | {"uv": uv, "jpeg": np.frombuffer(_jpeg(self.image), np.uint8)}


def photograph(mesh: ColouredMesh, face: Shown) -> bytes:
    """Return the upright scan from the front, as a PNG. Its colours already hold the room's light."""
    middle = (face.extremes_mm.min(0) + face.extremes_mm.max(0)) / 2
    points = project(mesh.vertices, middle + PHOTO_FRAME * (face.extremes_mm - middle), PHOTO_SIZE)
    covered, values = visible_values(points, mesh.triangles, mesh.values.T, PHOTO_SIZE)
    pixels = np.full((*covered.shape, 3), 255, np.uint8)
    pixels[covered] = values.clip(0, 255).round() if mesh.image is None else _sample(mesh.image, values)
    return png(Image.fromarray(pixels))


def _sample(image: Array, uv: Array) -> Array:
    """Return the colours of the pixels at (K, 2) places."""
    height, width = image.shape[:2]
    rows, columns = (
        (uv[:, axis] * size).clip(0, size - 1).astype(np.intp) for axis, size in ((1, height), (0, width))
    )
    colours: Array = image.reshape(-1, 3).take(rows * width + columns, 0)
    return colours


def _jpeg(image: Array) -> bytes:
    picture, file = Image.fromarray(image), io.BytesIO()
    across, down = (math.ceil(side / MOST_IMAGE_SIDE) for side in picture.size)
    picture.reduce((across, down)).save(file, "JPEG", quality=85)
    return file.getvalue()
