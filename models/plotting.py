"""The look of every chart, drawn with no display."""

import io
import warnings
from collections.abc import Callable

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MARKERS = "os^Dv"


def png(draw: Callable[[Figure], None], inches: tuple[float, float]) -> bytes:
    # Labels are users' text: a dollar sign starts no formula, and a script that the font lacks is no error.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("legend", frameon=False)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, file = Figure(inches, dpi=130, layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(file, format="png")
    return file.getvalue()
