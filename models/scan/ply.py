"""Stanford PLY, as text or in either byte order."""

from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.scan import refusals, text
from models.scan.mesh import Floats, Integers, Scan, ranks, triangulate
from models.scan.ply_header import Element, Header, Property, read_header
from models.tables.sheets import decode

CORNER_LISTS = ("vertex_indices", "vertex_index")


def read_ply(data: bytes) -> Scan:
    header = read_header(data)
    _check_claims(header, len(data) - header.size)
    return _read_text(decode(data[header.size :]), header) if header.is_text else _read_binary(data, header)


def _check_claims(header: Header, body_bytes: int) -> None:
    least_bytes = sum(
        element.count * max(1, sum(1 if header.is_text else _least_bytes(p) for p in element.properties))
        for element in header.elements
    )
    if least_bytes > body_bytes:
        raise refusals.overclaimed()
    counts = {element.name: element.count for element in header.elements}
    refusals.check_counts(vertices=counts.get("vertex", 0), triangles=counts.get("face", 0))
    if any(held.name == "scale_0" for element in header.elements for held in element.properties):
        # Their centres hover round the surface, wherever the picture came out best.
        raise refusals.unsupported("Gaussian splats", "Export the scan as a mesh or a point cloud.")
    if "tristrips" in counts:
        raise refusals.unsupported("PLY files of triangle strips")


def _least_bytes(held: Property) -> int:
    if held.length is None:
        return held.value.itemsize
    return held.length.itemsize + (3 * held.value.itemsize if held.name in CORNER_LISTS else 0)


def _read_text(data: str, header: Header) -> Scan:
    cursor = text.Cursor(data)
    vertices, triangles = np.empty((0, 3)), np.empty((0, 3), np.int64)
    for element in header.elements:
        if element.name == "vertex":
            vertices = cursor.points(element.count, [_column(element, element.find(axis)) for axis in "xyz"])
        elif element.name == "face":
            column = _column(element, element.find(*CORNER_LISTS, is_list=True))
            triangles = cursor.polygons(element.count, column)
        else:
            for _ in cursor.take(element.count):
                pass
    if not cursor.at_end():
        raise refusals.damaged("it holds more than its header counts")
    text.check_last_face(data, vertices, triangles)
    return Scan(vertices, triangles)


def _column(element: Element, position: int) -> int:
    if any(held.length is not None for held in element.properties[:position]):
        raise refusals.unsupported("text PLY files that put another list before the geometry")
    return position


def _read_binary(data: bytes, header: Header) -> Scan:
    vertices, triangles = np.empty((0, 3)), np.empty((0, 3), np.int64)
    offset = header.size
    for element in header.elements:
        rows = _Rows(data, offset, element)
        if element.name == "vertex":
            vertices = rows.points()
        elif element.name == "face":
            triangles = rows.polygons()
        offset = rows.end
    if data[offset : offset + text.BLOCK_BYTES].strip(b"\0\r\n "):
        raise refusals.damaged("it holds more than its header counts")
    return Scan(vertices, triangles)


class _Rows:
    """Where the rows of one binary element lie. Their length varies with that of their lists."""

    def __init__(self, data: bytes, start: int, element: Element) -> None:
        self._data, self._element = data, element
        # Nearly always every row is as long as the first, and no loop over rows is needed.
        stride = self._walk(start, 1)[-1] - start
        self.end = start + stride * element.count
        if self.end <= len(data):
            self._starts = start + stride * np.arange(element.count)
            if self._is_regular():
                return
        bounds = np.frombuffer(self._walk(start, element.count), np.int64)
        self._starts, self.end = bounds[:-1], int(bounds[-1])

    def points(self) -> Floats:
        positions = [self._element.find(axis) for axis in "xyz"]
        columns = [self._values(self._offsets(p), self._element.properties[p].value) for p in positions]
        return np.stack(columns, axis=1, dtype=np.float64)

    def polygons(self) -> Integers:
        position = self._element.find(*CORNER_LISTS, is_list=True)
        corners, offsets = self._element.properties[position], self._offsets(position)
        if corners.length is None or corners.value.kind == "f":
            raise refusals.damaged("its indices are not whole numbers")
        sizes = self._values(offsets, corners.length).astype(np.int64)
        refusals.check_counts(triangles=int(sizes.sum()) - 2 * len(sizes))
        offsets = np.repeat(offsets + corners.length.itemsize, sizes) + ranks(sizes) * corners.value.itemsize
        return triangulate(self._values(offsets, corners.value).astype(np.int64), sizes)

    def _values(self, offsets: Integers, dtype: np.dtype[Any]) -> NDArray[Any]:
        at_every_byte: NDArray[Any] = np.ndarray(
            len(self._data) - dtype.itemsize + 1, dtype, self._data, 0, 1
        )
        return at_every_byte[offsets]

    def _offsets(self, position: int) -> Integers:
        """Return where this property starts in each row."""
        offsets = self._starts
        for held in self._element.properties[:position]:
            if held.length is None:
                offsets = offsets + held.value.itemsize
            else:
                lengths = self._values(offsets, held.length).astype(np.int64)
                offsets = offsets + held.length.itemsize + lengths * held.value.itemsize
        return offsets

    def _is_regular(self) -> bool:
        return all(
            np.ptp(self._values(self._offsets(position), held.length)) == 0
            for position, held in enumerate(self._element.properties)
            if held.length is not None
        )

    def _walk(self, offset: int, count: int) -> "array[int]":
        """Return the bounds of `count` rows, one row at a time."""
        layout = [
            (0 if p.length is None else p.length.itemsize, p.value.itemsize) for p in self._element.properties
        ]
        is_big = any(p.length is not None and p.length.str[0] == ">" for p in self._element.properties)
        data, bounds = self._data, array("q", [offset])
        for _ in range(count):
            for length_bytes, value_bytes in layout:
                length = int.from_bytes(data[offset : offset + length_bytes], "big" if is_big else "little")
                offset += length_bytes + length * value_bytes if length_bytes else value_bytes
            if offset > len(data):
                raise refusals.overclaimed()
            bounds.append(offset)
        return bounds
