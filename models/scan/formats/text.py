"""Splits the text formats into lines, a block at a time, and parses their numbers.

General mesh loaders read a word that is not a number as zero, or skip a broken line. We refuse the file.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import cast

import numpy as np
import simdjson
from numpy.typing import NDArray

from models.result import Refused
from models.scan import refusals
from models.scan.mesh import Floats, Integers, Number, rows_of_three, triangulate

# Small enough that a block's temporary arrays stay in the cache. No line may be longer.
BLOCK_BYTES = 2**19
# A last edge this many times the longest of the triangles before it was not made by a scanner.
STRAY_EDGE_RATIO, RECENT_TRIANGLES = 3.0, 50
SPACE, NEWLINE = ord(" "), ord("\n")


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

    def start_with(self, keyword: str) -> NDArray[np.bool_]:
        """Return whether each line's first word is this one."""
        chosen = self.column(len(keyword)) <= SPACE
        for offset, letter in enumerate(keyword.encode()):
            chosen &= self.column(offset) == letter
        return chosen

    def select(self, chosen: NDArray[np.bool_]) -> bytes:
        padded = np.concatenate([[False], chosen, [False]])
        edges = self.bounds[padded[1:] != padded[:-1]]
        return b"".join([self.text[start:end] for start, end in edges.reshape(-1, 2).tolist()])


def blocks(data: str) -> Iterator[Lines]:
    """Yield the text in blocks of whole lines, without comments, indents or blank lines."""
    start = 0
    while start < len(data):
        end = start + BLOCK_BYTES
        if end < len(data):
            end = (data.rfind("\n", start, end) + 1) or (data.rfind("\r", start, end) + 1)
            if end == 0:
                raise refusals.damaged("a line of its text never ends")
        yield _tidy(data[start:end].encode())
        start = end


def _tidy(text: bytes) -> Lines:
    if b"\r" in text:
        characters = np.frombuffer(text + b" ", np.uint8).copy()
        returns = np.flatnonzero(characters == ord("\r"))
        characters[returns] = np.where(characters[returns + 1] == NEWLINE, SPACE, NEWLINE)
        text = characters[:-1].tobytes()
    if b"#" in text:
        text = re.sub(rb"#(?<!1\.#).*", b"", text)  # `1.#QNAN` is no comment.
    if b"\0" in text:
        raise refusals.damaged("part of its text has been replaced by zeros")
    lines = Lines(text if text.endswith(b"\n") else text + b"\n")
    untidy = np.flatnonzero(lines.column(0) <= SPACE)
    if not len(untidy):
        return lines
    text, start, end = lines.text, lines.bounds[untidy[0]], lines.bounds[untidy[-1] + 1]
    return Lines(text[:start] + re.sub(rb"\n[\x01- ]+", b"\n", b"\n" + text[start:end])[1:] + text[end:])


class Cursor:
    """Hands out a stated number of lines, for the formats whose header counts them."""

    def __init__(self, data: str) -> None:
        self._blocks = blocks(data)
        self._lines, self._is_unfinished = Lines(b""), not data.endswith(("\n", "\r"))

    def take(self, count: int) -> Iterator[bytes]:
        while count:
            if self.at_end():
                raise refusals.shorter_than_declared()
            taken = min(count, len(self._lines))
            text, cut = self._lines.text, self._lines.bounds[taken]
            self._lines = Lines(text[cut:])
            count -= taken
            if count and self.at_end():  # Before the cut line can be mistaken for damage.
                raise refusals.shorter_than_declared()
            yield text[:cut]

    def at_end(self) -> bool:
        if not self._lines:
            self._lines = next(filter(None, self._blocks), self._lines)
        return not self._lines

    def points(self, count: int, columns: Sequence[int]) -> Floats:
        try:
            return rows_of_three((points(text, columns) for text in self.take(count)), np.float64)
        except Refused as refused:
            is_cut = refused.refusal.code == "damaged_file" and self._is_unfinished and self.at_end()
            raise (refusals.shorter_than_declared() if is_cut else refused) from None

    def polygons(self, count: int, column: int = 0) -> Integers:
        """Return the triangles of lines that give, from this column on, a size and that many indices."""
        parts, total = [], 0
        for text in self.take(count):
            try:
                parts.append(_polygons(Lines(text), column))
            except ValueError:
                damage = refusals.damaged("a face lacks some corners, or one is not a whole number")
                raise (refusals.shorter_than_declared() if self.at_end() else damage) from None
            total += len(parts[-1])
            refusals.check_counts(triangles=total)
        return rows_of_three(parts, np.int64)


def _polygons(lines: Lines, column: int) -> Integers:
    sizes = _whole_numbers(lines.text, [column])[:, 0]
    if not ((sizes >= 3) & (sizes < np.diff(lines.bounds))).all():
        raise ValueError("A line is too short for its corners.")
    corners, starts = np.empty(sizes.sum(), np.int64), np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        chosen, turns = sizes == size, np.arange(size)
        corners[starts[chosen, None] + turns] = _whole_numbers(lines.select(chosen), column + 1 + turns)
    return triangulate(corners, sizes)


def numbers(text: bytes, dtype: type[Number]) -> NDArray[Number]:
    """Return every word of text that ends with a line feed as an int64 or a float64, or raise ValueError.

    With a comma after each word, the text is a JSON array, which simdjson parses four times as fast as NumPy
    does. JSON has no `+1`, `.5` or `nan`, so NumPy parses the text that simdjson rejects.
    """
    if b"," not in text and b"[" not in text:
        document = bytearray().join([b"[", text, b"0]"])
        array = np.frombuffer(document, np.uint8)
        is_printed, after = array[1:-1] > SPACE, array[2:-1]
        after += (is_printed[:-1] > is_printed[1:]) * (ord(",") - after)
        with suppress(ValueError, TypeError, RuntimeError):
            parsed = cast("simdjson.Array", simdjson.Parser().parse(document))
            return np.frombuffer(parsed.as_buffer(of_type="d" if dtype is np.float64 else "i"), dtype)[:-1]
    return np.fromstring(text, dtype, sep=" ")


def _whole_numbers(text: bytes, columns: Iterable[int]) -> Integers:
    return np.loadtxt(io.BytesIO(text), np.int64, usecols=list(columns), comments=None, ndmin=2)


def points(text: bytes, columns: Sequence[int]) -> Floats:
    """Return three columns of each line as an (N, 3) array."""
    if not text:
        return np.empty((0, 3))
    try:
        return np.loadtxt(io.BytesIO(with_decimal_points(text)), usecols=columns, comments=None, ndmin=2)
    except ValueError:
        raise bad_vertex(text) from None


def with_decimal_points(text: bytes) -> bytes:
    """Exporters that follow the computer's locale write decimal commas."""
    return text.replace(b",", b".") if b"," in text and b"." not in text else text


def bad_vertex(text: bytes) -> Refused:
    # Microsoft's C library writes NaN as `-nan(ind)`, `1.#QNAN` or `1.#IND`.
    if re.search(rb"(?i)nan|inf|1\.#", text):
        return refusals.invalid_coordinates()
    return refusals.damaged("a vertex does not have three numbers")


def check_last_face(data: str, vertices: Floats, triangles: Integers) -> None:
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
