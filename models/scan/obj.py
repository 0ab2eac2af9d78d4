"""Wavefront OBJ: the `v` and `f` statements of every object and material."""

import re

import numpy as np
from numpy.typing import NDArray

from models.scan import refusals, text
from models.scan.mesh import Integers, Scan, ranks, rows_of_three, triangulate
from models.scan.text import SPACE, Lines, Words

# A scanner uses nearly every vertex that it writes. More unused ones than this, with another sign of a
# cut, mean that faces are missing.
MAX_UNUSED_SHARE = 0.005
# A surface, even cropped, has nearly two triangles a vertex unless it is tiny. Losing faces that
# were written in no order leaves lace, with fewer.
MIN_TRIANGLES_PER_VERTEX, MIN_LACE_VERTICES = 1.6, 1000
# Room for an exporter's opening or closing comments.
COMMENT_BYTES = 4096
# Most exporters write faces in the order of their vertices, so a cut leaves the last vertices unused.
MAX_UNUSED_TAIL_SHARE = 0.2

_CONTINUATION = re.compile(rb"\\[ \t]*\r?\n(?=[ \t]*[-+.\d])")
# Any other word may be an exporter's own statement, but these can only be a mangled vertex or face.
_NO_STATEMENT = re.compile(rb"^(?:[VF]\s|[vf][^A-Za-z]|[^A-Za-z])", re.MULTILINE)


def read_obj(data: bytes) -> Scan:
    if b"\\" in data:
        data = _CONTINUATION.sub(b" ", data)
    if len(data) > refusals.MAX_TRIANGLES * len(b"f 1 2 3\n"):
        refusals.check_counts(triangles=data.count(b"\nf"))
    last_line = _unfinished_line(data)
    _check_last_line(last_line)
    scan = _read_statements(data)
    if len(scan.triangles) == 0:
        _check_faceless(data)
    elif scan.triangles.min() >= 0 and scan.triangles.max() < len(scan.vertices):
        _check_complete(scan, data, last_line)
    return scan


def _read_statements(data: bytes) -> Scan:
    vertices, triangles = [], []
    vertex_count = triangle_count = 0
    for lines in text.blocks(data):
        first, second = lines.column(0), lines.column(1)
        is_vertex, is_face = ((first == ord(letter)) & (second <= SPACE) for letter in "vf")
        is_attribute = (first == ord("v")) & ((second == ord("t")) | (second == ord("n")))
        if _NO_STATEMENT.search(lines.select(~(is_vertex | is_face | is_attribute))):
            raise refusals.damaged("a line is not an OBJ statement")
        vertices.append(text.points(lines.select(is_vertex), (1, 2, 3)))
        triangles.append(_faces(lines, is_face, vertex_count + np.cumsum(is_vertex)[is_face]))
        vertex_count += len(vertices[-1])
        triangle_count += len(triangles[-1])
        refusals.check_counts(vertices=vertex_count, triangles=triangle_count)
    return Scan(rows_of_three(vertices, np.float64), rows_of_three(triangles, np.int64))


def _faces(lines: Lines, is_face: NDArray[np.bool_], vertices_before: Integers) -> Integers:
    """Indices count from 1, or back from the latest vertex when negative."""
    words = Words(lines.select(is_face))
    sizes = words.counts - 1
    corners = words.integers(np.repeat(words.firsts + 1, sizes) + ranks(sizes))
    return triangulate(np.where(corners < 0, corners + np.repeat(vertices_before, sizes), corners - 1), sizes)


# OBJ has no counts and no end mark, so a cut can only be told from what it leaves behind.


def _unfinished_line(data: bytes) -> bytes:
    tail = data[-text.BLOCK_BYTES :]
    return tail[max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1 :].partition(b"#")[0]


def _check_last_line(line: bytes) -> None:
    keyword, *words = line.split() or [b""]
    if keyword in (b"v", b"vn", b"f") and (len(words) < 3 or words[-1][-1:] in b"/-+e"):
        raise refusals.truncated("it stops in the middle of a line")
    if keyword == b"f" and words[-1].count(b"/") != words[0].count(b"/"):
        raise refusals.truncated("it stops in the middle of a face")


def _check_faceless(data: bytes) -> None:
    if b"\nsurf " in data:
        raise refusals.unsupported("OBJ files of curved (NURBS) surfaces")
    if b"\nvt" in data or re.search(rb"# Faces: [1-9]|mtllib", data[:COMMENT_BYTES]):
        raise refusals.truncated("it stops before its faces begin")


def _check_complete(scan: Scan, data: bytes, last_line: bytes) -> None:
    used = np.zeros(len(scan.vertices), bool)
    used[scan.triangles] = True
    if len(used) - 1 - scan.triangles.max() > MAX_UNUSED_TAIL_SHARE * len(used):
        raise refusals.truncated("no face uses the last part of its vertices")
    is_lace = used.sum() > MIN_LACE_VERTICES and len(scan.triangles) < MIN_TRIANGLES_PER_VERTEX * used.sum()
    if 1 - used.mean() > MAX_UNUSED_SHARE and (is_lace or b"/" in last_line):
        raise refusals.truncated("it stops in the middle of its faces")
    if b"/" not in last_line:
        text.check_last_face(last_line, scan.vertices, scan.triangles)
    # MeshLab counts its faces at the top, and signs off.
    declared = re.search(rb"# Faces: (\d{1,9})", data[:COMMENT_BYTES])
    if declared and len(scan.triangles) < int(declared[1]) and b"End of File" not in data[-COMMENT_BYTES:]:
        raise refusals.overclaimed()
