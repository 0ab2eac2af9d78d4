"""Typesetting for the PDF: fonts for any script, and the few kinds of block that a report is made of."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from fontTools.ttLib import TTFont
from fpdf import FPDF
from fpdf.util import Padding

FONTS = Path(str(files("weblate_fonts"))) / "static" / "weblate_fonts"
REGULAR = FONTS / "source-sans" / "ttf" / "SourceSans3-Regular.ttf"
BOLD = FONTS / "source-sans" / "ttf" / "SourceSans3-Semibold.ttf"
# Each is several megabytes, so one is loaded only when a text needs it.
FALLBACKS = [
    FONTS / "kurinto" / "ttf" / f"KurintoSans{script}-Rg.ttf" for script in ("", "SC", "JP", "KR", "TC")
]

INK, MUTED, RULE, WASH = "#1b2733", "#566573", "#d5dbe1", "#eef1f4"
ACCENT, FLAG, FLAG_WASH, CAUTION_WASH = "#17607a", "#a8431c", "#f7ddd0", "#fdf3d7"
MARGIN_MM = 16
MM_PER_POINT = 25.4 / 72
LEADING = 1.3


@dataclass(frozen=True)
class Style:
    points: float
    bold: bool = False
    colour: str = INK


BODY = Style(9.5)
STRONG = Style(9.5, bold=True)
SMALL = Style(8.5)
FAINT = Style(8.5, colour=MUTED)
HEADING = Style(11, bold=True, colour=ACCENT)


@cache
def _characters(font: Path) -> frozenset[str]:
    with TTFont(font, lazy=True) as opened:
        return frozenset(map(chr, opened.getBestCmap()))


def _cover(characters: set[str]) -> tuple[list[Path], set[str]]:
    """Return the fewest of FALLBACKS that draw these characters, and the characters that none has."""
    for font in FALLBACKS:
        if characters <= _characters(font):
            return [font], set()
    fonts = [FALLBACKS[0]]
    missing = characters - _characters(FALLBACKS[0])
    for font in FALLBACKS[1:]:
        if missing & _characters(font):
            fonts.append(font)
            missing -= _characters(font)
    return fonts, missing


class Sheet(FPDF):
    """An A4 document with the same footnotes on each page. `zoom` scales all type and spacing."""

    def __init__(self, footnotes: Sequence[str], zoom: float) -> None:
        super().__init__(format="A4")
        self.footnotes, self.zoom = footnotes, zoom
        self.alias_nb_pages("")  # Otherwise "{nb}" in a note would turn into the number of pages.
        self.add_font("sans", "", REGULAR)
        self.add_font("sans", "B", BOLD)
        self.set_margins(MARGIN_MM, MARGIN_MM - 2)
        self.set_auto_page_break(True, MARGIN_MM + 2)
        self.set_draw_color(RULE)
        self.c_margin = 0
        self.add_page()

    def footer(self) -> None:
        with self.local_context():
            self.set_y(-15)
            for text in self.footnotes:
                self.set_x(MARGIN_MM)
                height = self.use(Style(7.5 / self.zoom, colour=MUTED))
                self.cell(0, height, self.drawable(text), new_y="NEXT")
            self.use(Style(7.5 / self.zoom, colour=MUTED))
            self.set_xy(MARGIN_MM, self.y - height)
            self.cell(self.w - 2 * MARGIN_MM, height, self.drawable(f"Page {self.page_no()}"), align="R")

    def use(self, style: Style) -> float:
        """Switch to a style, and return its line height in millimetres."""
        self.set_fallback_fonts([])
        self.set_font("sans", "B" if style.bold else "", style.points * self.zoom)
        self.set_text_color(style.colour)
        return style.points * self.zoom * MM_PER_POINT * LEADING

    def drawable(self, text: str) -> str:
        """Switch to a font that can draw a text, and return the text on one line.

        A character that no font has is spelled as its code point, so that nothing vanishes from a name.
        """
        text = " ".join(unicodedata.normalize("NFC", text).split())
        characters = set(text)
        foreign = not characters <= _characters(REGULAR)
        # Shaping joins Arabic and orders right-to-left text, but it is slow, and Latin does not need it.
        self.set_text_shaping(foreign)
        if not foreign:
            return text
        fonts, missing = _cover(characters)
        for font in fonts:
            if font.stem.lower() not in self.fonts:
                self.add_font(font.stem, "", font)
        # One font for the whole text where possible: fpdf2 misorders right-to-left runs that change font.
        self.set_font(fonts[0].stem, "", self.font_size_pt)
        self.set_fallback_fonts([font.stem for font in fonts[1:]])
        return text.translate({ord(character): f"[U+{ord(character):04X}]" for character in missing})

    def paragraph(self, text: str, style: Style = BODY, after_mm: float = 1.5) -> None:
        height = self.use(style)
        self.multi_cell(0, height, self.drawable(text), align="L", new_x="LMARGIN", new_y="NEXT")
        self.gap(after_mm)

    def heading(self, text: str) -> None:
        self.gap(3)
        if self.will_page_break(4 * self.use(HEADING)):  # Keep a heading with its first lines.
            self.add_page()
        self.paragraph(text, HEADING, after_mm=1)

    def bullets(self, items: Sequence[str], style: Style = SMALL) -> None:
        for item in items:
            self.cell(3.5, self.use(style), "•")
            self.paragraph(item, style, after_mm=0.4)

    def banner(self, text: str) -> None:
        height = self.use(STRONG)
        self.set_fill_color(CAUTION_WASH)
        self.multi_cell(
            0,
            height,
            self.drawable(text),
            align="L",
            fill=True,
            padding=Padding(2 * self.zoom, 3, 2 * self.zoom, 3),
            new_x="LMARGIN",
            new_y="NEXT",
        )
        self.gap(4)

    def rule(self) -> None:
        self.line(self.l_margin, self.y, self.w - self.r_margin, self.y)

    def gap(self, height_mm: float) -> None:
        self.set_y(self.y + height_mm * self.zoom)

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.set_fill_color(colour)
        self.rect(x, y, width, height, style="F")

    def dot(self, x: float, y: float, radius: float, colour: str) -> None:
        self.set_fill_color(colour)
        self.circle(x, y, radius, style="F")

    @contextmanager
    def column(self, offset_mm: float, width_mm: float) -> Iterator[None]:
        """Narrow the text to a column, measured from the page's left margin."""
        self.set_left_margin(MARGIN_MM + offset_mm)
        self.set_right_margin(self.w - self.l_margin - width_mm)
        self.set_x(self.l_margin)
        yield
        self.set_left_margin(MARGIN_MM)
        self.set_right_margin(MARGIN_MM)
        self.set_x(MARGIN_MM)
