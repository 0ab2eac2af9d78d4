"""Pictures for the page and the report."""

import io
import zlib
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from models.explanation.maps import Maps
from models.export.render import Surface, render, turn
from models.export.scales import GRADIENT, NOT_ASSESSED_COLOUR, PALETTE
from models.geometry.mesh import Array
from models.result import ModelRef

VIEW = (360, 420)
FOOTER_HEIGHT = 92
INK = "#333333"
FIT_COLOUR = (67, 147, 195)


def heatmap_pictures(maps: Maps, model: ModelRef) -> dict[str, bytes]:
    """Return the heatmap from the front and from its more unusual side, each with its legend and model."""
    colours = GRADIENT.paint(maps.gradient_mm, maps.assessed)
    left = bool(np.abs(maps.gradient_mm) @ np.sign(maps.face_mm[:, 0]) > 0)
    views = {
        "front.png": (0, ("R", "L")),
        "side.png": (-90, ("", "Left side")) if left else (90, ("Right side", "")),
    }
    # One scale for both views, or the narrower profile could be drawn larger.
    frame = maps.face_mm[np.r_[maps.face_mm.argmin(0), maps.face_mm.argmax(0)]]
    pictures = {}
    for name, (degrees, corners) in views.items():
        picture = _sheet(model).copy()
        # Leaving out what faces away halves the work in profile.
        towards = maps.normals @ turn(degrees)[2] > -0.2
        triangles = maps.triangles[towards[maps.triangles].any(1)] if degrees else maps.triangles
        surface = Surface(maps.face_mm, triangles, colours, maps.normals)
        picture.paste(render([surface], VIEW, turn(degrees), frame))
        _label(picture, corners)
        pictures[name] = _png(picture)
    return pictures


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
    ImageDraw.Draw(picture).text((picture.width / 2, VIEW[1] + 14), caption, INK, _font(16), "mm")
    return _png(picture)


def _surroundings(scan: Array, fit: Array) -> Array:
    """Return the fit and the scan's points near it, so that stray pieces do not shrink the picture."""
    distances = np.linalg.norm(scan - fit.mean(0), axis=1)
    return np.concatenate([fit, scan[distances < 2 * np.ptp(fit[:, 1])]])


@lru_cache(maxsize=8)
def _sheet(model: ModelRef) -> Image.Image:
    width, top = VIEW
    sheet = Image.new("RGB", (width, top + FOOTER_HEIGHT), "white")
    draw, (start, end) = ImageDraw.Draw(sheet), (14, width - 110)
    draw.text((start, top + 2), GRADIENT.title, INK, _font(13))
    sheet.paste(Image.fromarray(PALETTE[None, :-1]).resize((end - start, 12)), (start, top + 22))
    limit = f"{GRADIENT.limit:g} {GRADIENT.unit}"
    draw.text((start, top + 37), f"{limit} {GRADIENT.low}", INK, _font(12))
    draw.text(((start + end) / 2, top + 37), "0", INK, _font(12), "ma")
    draw.text((end, top + 37), f"{limit} {GRADIENT.high}", INK, _font(12), "ra")
    draw.rectangle((end + 24, top + 22, width - 14, top + 33), NOT_ASSESSED_COLOUR)
    draw.text((end + 24, top + 37), "not assessed", INK, _font(12))
    draw.text((start, top + 58), f"Model: {model.id}", INK, _font(12))
    simulated = model.reference == "simulated"
    reference = "Simulated reference: not for clinical decisions" if simulated else "Reference: a real cohort"
    draw.text((start, top + 73), reference, INK, _font(12))
    return sheet


def _label(picture: Image.Image, corners: tuple[str, str]) -> None:
    draw = ImageDraw.Draw(picture)
    draw.text((14, 8), corners[0], INK, _font(14))
    draw.text((picture.width - 14, 8), corners[1], INK, _font(14), "ra")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _png(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    # Run-length matching is the quickest setting, and on smooth shading also among the smallest.
    picture.save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()
