"""Maps on the face, at print resolution, each with its legend.

A pixel is one byte of a palette: its high half is the map's band, and its low half the shade. Such a
picture is encoded several times faster than one in full colour, and all the maps of a view share one pass
of the rasteriser.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from models.export.pictures import font
from models.export.png import palette_png
from models.export.render import lighting, project, rasterise, turn
from models.export.scales import PALETTE, Layer, Scale
from models.export.shown import Shown
from models.geometry.mesh import Array
from models.result import ModelRef

# 300 dots to the inch at the report's 57 mm. A triangle spans many, so half as many are rasterised.
WIDTH, HEIGHT, FOOTER_HEIGHT = 680, 760, 184
MARGIN = 22
# Odd, so that one band is centred on zero. The sixteenth is grey, and the sixteenth shade is for type.
BANDS = SHADES = 15
GREY, PAPER = BANDS << 4, SHADES
DARKEST, INK = 0.5, 0x33
CORNERS = {0: ("R", "L"), -90: ("", "Left side"), 90: ("Right side", "")}


def _palette() -> bytes:
    bands = PALETTE[np.r_[np.linspace(0, len(PALETTE) - 2, BANDS).round().astype(int), -1]]
    shaded = bands[:, None] * np.linspace(DARKEST, 1, SHADES)[:, None]
    inks = np.linspace([[255] * 3], INK, BANDS + 1)
    return np.concatenate([shaded, inks], 1).round().astype(np.uint8).tobytes()


_PALETTE = _palette()


def stronger_side(face: Shown, layer: Layer) -> int:
    """Return the turn, in degrees, that shows the side on which a map is stronger."""
    return -90 if np.abs(layer.values) @ np.sign(face.vertices_mm[:, 0]) > 0 else 90


def map_pictures(
    face: Shown, layers: Mapping[str, Layer], degrees: int, model: ModelRef | None
) -> dict[str, bytes]:
    """Return up to three layers from one of the views of CORNERS, by file name."""
    shade, cover, *maps = _channels(face, [*layers.values()], degrees)
    shades, ranks = shade >> 4, _ranks([*layers.values()])
    paper = (cover < 32).view(np.uint8) * np.uint8(255)
    pictures = {}
    for (name, layer), values, rank in zip(layers.items(), maps, ranks, strict=True):
        bands = values & 0xF0 | (cover < 64 * rank + 32).view(np.uint8) * np.uint8(GREY)
        pixels = _sheet(layer.scale, model, degrees).copy()
        pixels[:HEIGHT] = (bands | shades) & ~paper | pixels[:HEIGHT] & paper
        pictures[name] = palette_png(pixels, _PALETTE)
    return pictures


def _ranks(layers: list[Layer]) -> list[int]:
    """Layers' assessed parts lie one within another. Return 1 for the widest, and 2 for any other."""
    counts = [int(layer.assessed.sum()) for layer in layers]
    return [1 + (count < max(counts)) for count in counts]


def _channels(face: Shown, layers: list[Layer], degrees: int) -> list[Array]:
    """Return (HEIGHT, WIDTH) bytes: the shade, how many ranks cover the pixel, and each layer."""
    rotation, size = turn(degrees), (WIDTH // 2, HEIGHT // 2)
    points = project(face.vertices_mm @ rotation.T, face.extremes_mm @ rotation.T, size)
    # Leaving out what faces away halves the work in profile.
    a, b, c = (face.normals @ rotation[2] > -0.2)[face.triangles.T]
    assessed = np.stack([layer.assessed for layer in layers])
    channels = [
        lighting(face.normals, rotation) * (16 * SHADES - 1),
        64 * (1 + assessed.any(0) + assessed.all(0)),
        *(layer.scale.position(layer.values) * (16 * BANDS - 1) for layer in layers),
    ]
    background = [0, 0, *[8 * BANDS] * len(layers)]
    drawn = rasterise(points, face.triangles.compress(a | b | c, 0), np.stack(channels), background, size)
    return [_doubled(np.ascontiguousarray(drawn[..., index])) for index in range(len(channels))]


def _doubled(pixels: Array) -> Array:
    """Enlarge twofold by linear interpolation, in a tenth of the time of Pillow's general filter."""
    wide = pixels.astype("<u2")
    wide[:, :-1] |= (wide[:, :-1] + wide[:, 1:]) >> 1 << 8
    rows = wide.view(np.uint8)
    doubled = rows.repeat(2, 0)
    doubled[1:-1:2] = (rows[:-1] & rows[1:]) + ((rows[:-1] ^ rows[1:]) >> 1)
    return doubled


@lru_cache(maxsize=16)
def _sheet(scale: Scale, model: ModelRef | None, degrees: int) -> Array:
    """Return a page with the legend and the sides' names, and room for the face."""
    start, end, top = MARGIN, WIDTH - 190, HEIGHT + 4
    limit, (left, right) = f"{scale.limit:g} {scale.unit}", CORNERS[degrees]
    lines = [
        (start, 10, left, 28, "la"),
        (WIDTH - MARGIN, 10, right, 28, "ra"),
        (start, top, scale.title, 28, "la"),
        (start, top + 70, f"{limit} {scale.low}", 24, "la"),
        ((start + end) // 2, top + 70, "0", 24, "ma"),
        (end, top + 70, f"{limit} {scale.high}", 24, "ra"),
        (WIDTH - MARGIN, top + 70, "not assessed", 24, "ra"),
        *((start, top + 112 + 30 * row, line, 24, "la") for row, line in enumerate(_provenance(model))),
    ]
    ink = Image.new("L", (WIDTH, HEIGHT + FOOTER_HEIGHT))
    for x, y, text, size, anchor in lines:
        ImageDraw.Draw(ink).text((x, y), text, 255, font(size), anchor)
    pixels: Array = np.asarray(ink) & 0xF0 | PAPER
    bar = pixels[top + 40 : top + 64]
    bar[:, start:end] = np.arange(end - start) * BANDS // (end - start) << 4 | SHADES - 1
    bar[:, end + 28 : WIDTH - MARGIN] = GREY | SHADES - 1
    return pixels


def _provenance(model: ModelRef | None) -> list[str]:
    if model is None:
        return ["No reference population was used"]
    simulated = model.reference == "simulated"
    reference = "Simulated reference: not for clinical decisions" if simulated else "Reference: a real cohort"
    return [f"Model: {model.id}", reference]
