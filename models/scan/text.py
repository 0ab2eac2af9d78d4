"""Strict, vectorised parsing of the text formats, a block of lines at a time.

General mesh loaders read a word that is no number as zero, or skip a broken line. Here either is a refusal.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from models.result import Refused
from models.scan import refusals
from models.scan.mesh import Floats, Integers, ranks, rows_of_three, triangulate

# Small enough that a block's temporary arrays stay in the cache. No line may be longer.
BLOCK_BYTES = 2**19
# A double holds any integer of this many digits exactly.
MAX_DIGITS = 15
# A last edge this many times the longest of the triangles before it was not made by a scanner.
STRAY_EDGE_RATIO, RECENT_TRIANGLES = 3.0, 50
SPACE, NEWLINE = ord(" "), ord("\n")
_POWERS_OF_TEN = 10 ** np.arange(MAX_DIGITS + 1)


class Lines:
    """Lines of text, each of which starts with a word and ends with a line feed."""

    def __init__(self, text: bytes) -> None:
        self.text = text
        self.characters = np.frombuffer(text, np.uint8)
        self.bounds = np.concatenate([[0], np.flatnonzero(self.characters == NEWLINE) + 1])

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def column(self, offset: int) -> NDArray[np.uint8]:
        """Return each line's character at this offset."""
        return np.asarray(self.characters.take(self.bounds[:-1] + offset, mode="clip"))

    def select(self, chosen: NDArray[np.bool_]) -> bytes:
        padded = np.concatenate([[False], chosen, [False]])
        edges = self.bounds[padded[1:] != padded[:-1]]
        return b"".join([self.text[start:end] for start, end in edges.reshape(-1, 2).tolist()])


def blocks(data: bytes, start: int = 0) -> Iterator[Lines]:
    """Yield the text in blocks of whole lines, without comments, indents or blank lines."""
    while start < len(data):
        end = start + BLOCK_BYTES
        if end < len(data):
            end = max(data.rfind(b"\n", start, end), data.rfind(b"\r", start, end)) + 1
            if end == 0:
                raise refusals.damaged("a line of its text never ends")
        yield _tidy(data[start:end])
        start = end


def _tidy(text: bytes) -> Lines:
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"#" in text:
        text = re.sub(rb"#(?<!1\.#).*", b"", text)  # `1.#QNAN` is no comment.
    if b"\0" in text:
        raise refusals.damaged("part of its text has been replaced by zeros")
    lines = Lines(text if text.endswith(b"\n") else text + b"\n")
    if (lines.column(0) <= SPACE).any():
        return Lines(re.sub(rb"\n[\x01- ]+", b"\n", b"\n" + lines.text)[1:])
    return lines


class Cursor:
    """Hands out a stated number of lines, for the formats whose header counts them."""

    def __init__(self, data: bytes, start: int = 0) -> None:
        self._blocks = blocks(data, start)
        self._lines = Lines(b"")

    def take(self, count: int) -> Iterator[bytes]:
        while count:
            if self.at_end():
                raise refusals.overclaimed()
            taken = min(count, len(self._lines))
            text, cut = self._lines.text, self._lines.bounds[taken]
            self._lines = Lines(text[cut:])
            count -= taken
            if count and self.at_end():  # Before the cut line can be mistaken for damage.
                raise refusals.overclaimed()
            yield text[:cut]

    def at_end(self) -> bool:
        if not self._lines:
            self._lines = next(filter(None, self._blocks), self._lines)
        return not self._lines

    def points(self, count: int, columns: Sequence[int]) -> Floats:
        try:
            return rows_of_three((points(text, columns) for text in self.take(count)), np.float64)
        except Refused as refused:
            is_cut = refused.refusal.code == "damaged_file" and self.at_end()
            raise (refusals.overclaimed() if is_cut else refused) from None

    def polygons(self, count: int, column: int = 0) -> Integers:
        """Return the triangles of lines that give, from this column on, a size and that many indices."""
        parts, total = [], 0
        for text in self.take(count):
            words = Words(text)
            if (words.counts <= column + 3).any():
                raise self._short_face()
            sizes = words.integers(words.firsts + column)
            if ((sizes < 0) | (words.counts <= column + sizes)).any():
                raise self._short_face()
            corners = words.integers(np.repeat(words.firsts + column + 1, sizes) + ranks(sizes))
            parts.append(triangulate(corners, sizes))
            total += len(parts[-1])
            refusals.check_counts(triangles=total)
        return rows_of_three(parts, np.int64)

    def _short_face(self) -> Exception:
        return refusals.overclaimed() if self.at_end() else refusals.damaged("a face lacks some corners")


def points(text: bytes, columns: Sequence[int]) -> Floats:
    """Return three columns of each line as an (N, 3) array."""
    if not text:
        return np.empty((0, 3))
    # Exporters that follow the computer's locale write decimal commas.
    if b"," in text and b"." not in text:
        text = text.replace(b",", b".")
    words = Words(text)
    if words.counts.min() > max(columns):
        plain = words.decimals((words.firsts[:, None] + np.array(columns)).ravel())
        if plain is not None:
            return plain.reshape(-1, 3)
    try:
        return np.loadtxt(text.decode("latin-1").split("\n"), usecols=columns, comments=None, ndmin=2)
    except ValueError:
        # Microsoft's C library writes NaN as `-nan(ind)`, `1.#QNAN` or `1.#IND`.
        if b"nan" in text.lower() or b"1.#" in text:
            raise refusals.invalid_coordinates() from None
        raise refusals.damaged("a vertex does not have three numbers") from None


class Words:
    """The words of some lines: where each starts, and the first word and word count of each line."""

    def __init__(self, text: bytes) -> None:
        self._characters = np.frombuffer(b"\n" + text, np.uint8)
        blank = self._characters <= SPACE
        self._starts = np.flatnonzero(blank[:-1] > blank[1:]) + 1
        self.firsts = np.flatnonzero(self._characters[self._starts - 1] == NEWLINE)
        self.counts = np.diff(self.firsts, append=len(self._starts))

    def integers(self, chosen: Integers) -> Integers:
        """Return the integer that each chosen word starts with. Only a slash or a blank may follow it."""
        at, negative = self._past_sign(chosen)
        values, lengths = self._digits(at)
        if (lengths > MAX_DIGITS).any():
            raise refusals.invalid_indices()
        following = self._characters.take(at)
        if not (lengths.all() and ((following <= SPACE) | (following == ord("/"))).all()):
            raise refusals.damaged("a face has a corner that is not a whole number")
        return np.negative(values, out=values, where=negative)

    def decimals(self, chosen: Integers) -> Floats | None:
        """Return the chosen words' values if all are plain, like -12.345, in a third of loadtxt's time.

        The digits and the power of ten are exact in a double, so their quotient is correctly rounded.
        """
        at, negative = self._past_sign(chosen)
        whole, lengths = self._digits(at)
        at += self._characters.take(at) == ord(".")
        fraction, places = self._digits(at)
        if not (
            lengths.all() and ((lengths + places <= MAX_DIGITS) & (self._characters.take(at) <= SPACE)).all()
        ):
            return None
        scale = _POWERS_OF_TEN.take(places)
        values: Floats = (whole * scale + fraction) / scale
        return np.negative(values, out=values, where=negative)

    def _past_sign(self, chosen: Integers) -> tuple[Integers, NDArray[np.bool_]]:
        at = self._starts.take(chosen)
        signs = self._characters.take(at)
        negative = signs == ord("-")
        return at + (negative | (signs == ord("+"))), negative

    def _digits(self, at: Integers) -> tuple[Integers, NDArray[np.uint8]]:
        """Return the value and length of the run of digits at each place, and move `at` past it."""
        values, lengths = np.zeros(len(at), np.int64), np.zeros(len(at), np.uint8)
        for _ in range(MAX_DIGITS + 1):
            digits = self._characters.take(at) - np.uint8(ord("0"))
            running = (digits < 10).view(np.uint8)
            if not running.any():
                break
            values *= 9 * running + 1
            values += digits * running
            lengths += running
            at += running
        return values, lengths


def check_last_face(data: bytes, vertices: Floats, triangles: Integers) -> None:
    """Refuse text that stops inside its last index, which then names a vertex somewhere else."""
    if (
        not data[-1:].isdigit()
        or len(triangles) < 2
        or triangles.max() >= len(vertices)
        or triangles.min() < 0
    ):
        return
    recent = vertices[triangles[-RECENT_TRIANGLES:]]
    edges = np.abs(recent - np.roll(recent, 1, axis=1)).max(axis=2)
    if edges[-1, 2] > STRAY_EDGE_RATIO * max(edges[:-1].max(), edges[-1, 1]):
        raise refusals.truncated("it stops in the middle of a face")
