import io

import numpy as np
import pytest
from PIL import Image

from models.export.png import palette_png


@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (944, 680)])
def test_pillow_reads_the_same_colours_and_accepts_the_checksums(shape):
    rng = np.random.default_rng(0)
    pixels, palette = (
        rng.integers(256, size=shape, dtype=np.uint8),
        rng.integers(256, size=(256, 3), dtype="u1"),
    )
    data = palette_png(pixels, palette.tobytes())
    Image.open(io.BytesIO(data)).verify()
    assert np.array_equal(Image.open(io.BytesIO(data)).convert("RGB"), palette[pixels])
