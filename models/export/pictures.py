"""Pictures of the scan itself, by which a person can check the fit."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from models.anatomy import LANDMARKS
from models.export.png import palette_png, png
from models.export.render import Surface, project, render, turn
from models.export.shown import Shown
from models.geometry.mesh import Array
from models.geometry.normals import vertex_normals

VIEW = (360, 420)
INK = "#333333"
FIT_COLOUR = (67, 147, 195)
# Okabe and Ito's blue and vermilion, which colour-blind eyes tell apart. Their shapes differ too.
FOUND_COLOUR, PLACED_COLOUR = "#0072b2", "#d55e00"
# The landmarks' picture has one byte for each pixel, which is three times as fast to encode. The two darkest
# greys, which no shading reaches, stand for those colours.
FOUND, PLACED = 0, 1
_GREYS_AND_MARKS = bytes.fromhex(FOUND_COLOUR[1:] + PLACED_COLOUR[1:]) + bytes(
    np.arange(2, 256).repeat(3).tolist()
)
LANDMARK_VIEW, KEY_HEIGHT, DOT_RADIUS = (680, 760), 56, 6


def fit_picture(scan: Surface, fit: Surface | None) -> bytes:
    """Return the scan from three sides, with the best fit found over it in blue if there is one."""
    if fit is None:
        views = [render([scan], VIEW, rotation) for rotation in (turn(0), turn(90), turn(180))]
        caption = "The scan from three sides. No fit was found."
    else:
        # Lifted a little, so that a fit which lies on the scan is not hidden by it.
        lifted = [
            Surface(fit.vertices + 1.5 * turn(degrees)[2], fit.triangles, FIT_COLOUR) for degrees in (0, 90)
        ]
        frame = _surroundings(scan.vertices, fit.vertices)
        views = [
            render([scan], VIEW, turn(0), frame),
            render([scan, lifted[0]], VIEW, turn(0), frame),
            render([scan, lifted[1]], VIEW, turn(90), frame),
        ]
        caption = "The scan alone, then with the best fit found, in blue, from the front and the side."
    picture = Image.new("RGB", (VIEW[0] * len(views), VIEW[1] + 30), "white")
    for index, view in enumerate(views):
        picture.paste(view, (VIEW[0] * index, 0))
    ImageDraw.Draw(picture).text((picture.width / 2, VIEW[1] + 14), caption, INK, font(16), "mm")
    return png(picture)


def landmark_picture(scan: Surface, face: Shown, placed: Collection[str]) -> bytes:
    """Return the LANDMARKS on the upright scan, from the front and from each side."""
    (width, height), views = LANDMARK_VIEW, {90: "Right side", 0: "Front", -90: "Left side"}
    picture = Image.new("L", (width * len(views), height + KEY_HEIGHT), "white")
    draw, frame = ImageDraw.Draw(picture), face.extremes_mm * 1.1
    scan = replace(scan, normals=vertex_normals(scan.vertices, scan.triangles))
    for index, (degrees, title) in enumerate(views.items()):
        rotation, left = turn(degrees), index * width
        # The scan is too coarse to gain from more pixels, and the marks are drawn afterwards.
        view = render([scan], (width // 2, height // 2), rotation, frame)
        picture.paste(view.convert("L").resize(LANDMARK_VIEW, Image.Resampling.BILINEAR), (left, 0))
        draw.text((left + 16, 10), title, INK, font(28), stroke_width=3, stroke_fill="white")
        columns, rows, _ = project(face.landmarks_mm @ rotation.T, frame @ rotation.T, LANDMARK_VIEW).tolist()
        for name, column, row in zip(LANDMARKS, columns, rows, strict=True):
            if not name.endswith({90: "_l", -90: "_r"}.get(degrees, " ")):
                _mark(draw, left + column, row, name in placed)
    for left, by_hand, words in ((30, False, "Found by the fit"), (330, True, "Placed by a person")):
        _mark(draw, left, height + KEY_HEIGHT / 2, by_hand)
        draw.text((left + 20, height + KEY_HEIGHT / 2), words, INK, font(28), "lm")
    return palette_png(np.asarray(picture), _GREYS_AND_MARKS)


def _mark(draw: ImageDraw.ImageDraw, x: float, y: float, placed: bool) -> None:
    if placed:
        draw.regular_polygon((x, y, 2 * DOT_RADIUS), 4, 45, PLACED, "white")
    else:
        draw.circle((x, y), DOT_RADIUS, FOUND, "white")


def _surroundings(scan: Array, fit: Array) -> Array:
    """Return the fit and the scan's points near it, so that stray pieces do not shrink the picture."""
    distances = np.linalg.norm(scan - fit.mean(0), axis=1)
    return np.concatenate([fit, scan[distances < 2 * np.ptp(fit[:, 1])]])


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
