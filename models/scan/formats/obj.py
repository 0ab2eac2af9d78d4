"""Wavefront OBJ: the `v` and `f` statements of every object and material."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from models.scan import refusals
from models.scan.archives import Companions
from models.scan.formats import text
from models.scan.formats.obj_colour import obj_colour
from models.scan.formats.text import NEWLINE, SPACE
from models.scan.mesh import Floats, Integers, Scan, rows_of_three, triangulate, weld

# A surface has nearly two triangles for each vertex, even when cropped, unless it is tiny. If a file lists
# its faces in random order and is cut short, its surface is full of holes: it has fewer, and unused vertices.
MIN_TRIANGLES_PER_VERTEX, MIN_VERTICES_TO_JUDGE, MAX_UNUSED_SHARE = 1.6, 1000, 0.005
# Room for an exporter's opening or closing comments.
COMMENT_BYTES = 4096

_LINE_MARK = b"1e99"
_CONTINUATION = re.compile(r"\\[ \t]*\r?\n(?=[ \t]*[-+.\d])")
# Any other word may be an exporter's own statement, but these can only be a mangled vertex or face.
_NO_STATEMENT = re.compile(rb"^(?:[VF]\s|[vf][^A-Za-z]|[^A-Za-z])", re.MULTILINE)


def read_obj(data: str, companions: Companions | None = None) -> Scan:
    if "\\" in data:
        data = _CONTINUATION.sub(" ", data)
    if len(data) > refusals.MAX_TRIANGLES * len("f 1 2 3\n"):
        refusals.check_counts(triangles=data.count("\nf"))
    last_line = _unfinished_line(data)
    _check_last_line(last_line)
    scan = _read_statements(data)
    if len(scan.triangles) == 0:
        _check_faceless(data)
    elif scan.triangles.min() >= 0 and scan.triangles.max() < len(scan.vertices):
        _check_complete(scan, data, last_line)
    return replace(scan, read_colour=partial(obj_colour, data, scan.triangles, companions))


def _read_statements(data: str) -> Scan:
    vertices, triangles = [], []
    vertex_count = triangle_count = 0
    for lines in text.blocks(data):
        first, second = lines.column(0), lines.column(1)
        is_vertex, is_face = ((first == ord(letter)) & (second <= SPACE) for letter in "vf")
        is_attribute = (first == ord("v")) & ((second == ord("t")) | (second == ord("n")))
        if _NO_STATEMENT.search(lines.select(~(is_vertex | is_face | is_attribute))):
            raise refusals.damaged("a line is not an OBJ statement")
        if is_face.any():
            triangles.append(_faces(lines.select(is_face), vertex_count + np.cumsum(is_vertex)[is_face]))
            triangle_count += len(triangles[-1])
        if is_vertex.any():
            vertices.append(_vertices(lines.select(is_vertex), int(is_vertex.sum())))
            vertex_count += len(vertices[-1])
        refusals.check_counts(vertices=vertex_count, triangles=triangle_count)
    return Scan(rows_of_three(vertices, np.float64), rows_of_three(triangles, np.int64))


def _vertices(lines: bytes, count: int) -> Floats:
    """Colours may follow the coordinates, so a huge number in place of the `v` marks each line's start."""
    try:
        numbers = text.numbers(text.with_decimal_points(lines).replace(b"v", _LINE_MARK), np.float64)
    except ValueError:
        raise text.bad_vertex(lines) from None
    starts = np.flatnonzero(numbers == float(_LINE_MARK))
    if len(starts) != count or (np.diff(starts, append=len(numbers)) <= 3).any():
        raise text.bad_vertex(lines)
    return np.stack([numbers.take(starts + axis) for axis in (1, 2, 3)], 1)


def _faces(lines: bytes, vertices_before: Integers) -> Integers:
    """Indices count from 1, or back from the latest vertex when negative."""
    try:
        numbers = text.numbers(_bare_indices(lines), np.int64)
    except ValueError:
        raise refusals.damaged("a face has a corner that is not a whole number") from None
    is_corner = numbers != 0
    sizes, corners = np.diff(np.flatnonzero(~is_corner), append=len(numbers)) - 1, numbers.compress(is_corner)
    if len(sizes) != len(vertices_before):
        raise refusals.invalid_indices()
    if (corners < 0).any():
        corners += (corners < 0) * np.repeat(vertices_before + 1, sizes)
    return triangulate(corners - 1, sizes)


def _bare_indices(lines: bytes) -> bytes:
    """Return `0 1     4    ` for `f 1/2/3 4/5/6`. No index is 0, so a 0 marks where each face starts.

    Parsing the indices of textures and normals too would take three times as long.
    """
    characters = np.frombuffer(lines, np.uint8)
    is_keyword = characters == ord("f")
    if np.count_nonzero(is_keyword) != np.count_nonzero(characters == NEWLINE):
        raise ValueError("An `f` stands inside a line.")
    blanked, unbroken = characters == ord("/"), characters > SPACE
    if (blanked[1:] > unbroken[:-1]).any():
        raise refusals.damaged("a face has a corner that names no vertex")
    for reach in (1, 2, 4, 8):  # Each pass doubles how far past a slash is blanked.
        blanked[reach:] |= blanked[:-reach] & unbroken[reach:]
        unbroken[reach:] = unbroken[reach:] & unbroken[:-reach]
    # Subtracting is several times quicker than assigning through a mask.
    spaced = characters - blanked.view(np.uint8) * (characters - SPACE)
    bare: bytes = (spaced - is_keyword.view(np.uint8) * (ord("f") - ord("0"))).tobytes()
    return bare


# OBJ has no counts and no end mark, so the functions below infer from its content that it was cut short.


def _unfinished_line(data: str) -> str:
    tail = data[-text.BLOCK_BYTES :]
    return tail[max(tail.rfind("\n"), tail.rfind("\r")) + 1 :].partition("#")[0]


def _check_last_line(line: str) -> None:
    keyword, *words = line.split() or [""]
    if keyword in ("v", "vn", "f") and (len(words) < 3 or words[-1][-1:] in "/-+e"):
        raise refusals.truncated("it stops in the middle of a line")
    if keyword == "f" and words[-1].count("/") != words[0].count("/"):
        raise refusals.truncated("it stops in the middle of a face")


def _check_faceless(data: str) -> None:
    if "\nsurf " in data:
        raise refusals.unsupported("OBJ files of curved (NURBS) surfaces")
    if "\nvt" in data or re.search(r"# Faces: [1-9]|mtllib", data[:COMMENT_BYTES]):
        raise refusals.truncated("it stops before its faces begin")


def _check_complete(scan: Scan, data: str, last_line: str) -> None:
    if _lacks_scattered_faces(scan):
        raise refusals.truncated("it stops in the middle of its faces")
    if "/" not in last_line:
        text.check_last_face(last_line, scan.vertices, scan.triangles)
    # MeshLab states the number of faces in its first comment, and writes `End of File` in its last.
    declared = re.search(r"# Faces: (\d{1,9})", data[:COMMENT_BYTES])
    if declared and len(scan.triangles) < int(declared[1]) and "End of File" not in data[-COMMENT_BYTES:]:
        raise refusals.shorter_than_declared()


def _lacks_scattered_faces(scan: Scan) -> bool:
    used = np.zeros(len(scan.vertices), bool)
    used[scan.triangles] = True
    if 1 - used.mean() <= MAX_UNUSED_SHARE:
        return False
    joined = len(weld(scan).vertices)
    return joined > MIN_VERTICES_TO_JUDGE and len(scan.triangles) < MIN_TRIANGLES_PER_VERTEX * joined
