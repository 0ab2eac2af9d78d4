"""Encodes pictures as PNG files."""

import io
import struct
import zlib

import numpy as np
from isal import isal_zlib
from PIL import Image
from PIL.PngImagePlugin import putchunk

from models.geometry.mesh import Array

SIGNATURE = b"\x89PNG\r\n\x1a\n"
BITS, INDEXED_COLOUR = 8, 3


def png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    # Run-length matching is the quickest setting, and on smooth shading also among the smallest.
    picture.save(file, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return file.getvalue()


def palette_png(pixels: Array, palette: bytes) -> bytes:
    """Encode (height, width) bytes that index a palette of RGB triples.

    Every screening makes four of these, and ISA-L compresses them four times as fast as Pillow does.
    """
    height, width = pixels.shape
    rows = np.pad(pixels, ((0, 0), (1, 0)))  # A row starts with its filter, and 0 is none.
    file = io.BytesIO()
    file.write(SIGNATURE)
    putchunk(file, b"IHDR", struct.pack(">IIBB3x", width, height, BITS, INDEXED_COLOUR))
    putchunk(file, b"PLTE", palette)
    putchunk(file, b"IDAT", isal_zlib.compress(rows.data, 1))
    putchunk(file, b"IEND")
    return file.getvalue()
