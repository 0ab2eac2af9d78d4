"""Tells a scan's format from its content, and reads its geometry."""

import codecs
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from models.result import MAX_SCAN_BYTES
from models.scan import archives, foreign, mesh, refusals, stl
from models.scan.glb import read_glb
from models.scan.mesh import Scan
from models.scan.obj import read_obj
from models.scan.off import read_off
from models.scan.ply import read_ply

# Room for any comments that come before the first vertex.
SNIFFED_BYTES = 2**18

_TEXT_FORMATS: tuple[tuple[re.Pattern[bytes], Callable[[bytes], Scan]], ...] = (
    (re.compile(rb"\A(?:\s|#[^\r\n]*)*+(?:ST)?C?N?OFF[\s\d]"), read_off),
    (re.compile(rb"\A\s*solid[^\r\n]*\s+(?:facet|endsolid)", re.IGNORECASE), stl.read_text_stl),
    (re.compile(rb"(?:\A|[\r\n])[ \t]*+(?:[vf][ \t]++(?:[-+.\d]|(?i:nan|inf))|mtllib )"), read_obj),
)


def read_scan(data: bytes, name: str = "") -> Scan:
    """Return the welded mesh that a file holds, or raise `Refused`.

    The name only improves the advice for a format that has no signature.
    """
    if len(data) > MAX_SCAN_BYTES:
        raise refusals.too_large()
    data, name = archives.unpack(data, name)
    if not stl.is_whole(data):
        data = _without_byte_order_mark(data)
    # NaN and overflow are refused by `check`, not warned about.
    with np.errstate(all="ignore"):
        scan = _reader(data, name)(data)
    mesh.check(scan)
    return mesh.weld(scan)


def scan_bytes(path: Path) -> bytes:
    """Return a scan file's content. One past the size limit is refused unread."""
    if path.stat().st_size > MAX_SCAN_BYTES:
        raise refusals.too_large()
    with path.open("rb") as file:
        return file.read(MAX_SCAN_BYTES + 1)  # A pipe has no size to check.


def _without_byte_order_mark(data: bytes) -> bytes:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def _reader(data: bytes, name: str) -> Callable[[bytes], Scan]:
    head = data[:SNIFFED_BYTES]
    if not head or data.isspace():
        raise refusals.empty()
    if re.match(rb"\s*ply[ \t]*[\r\n]", head, re.IGNORECASE):
        return read_ply
    if head.startswith(b"glTF"):
        return read_glb
    if suffix := foreign.suffix_by_signature(head):
        raise foreign.refusal_for(suffix)
    suffix = foreign.suffix_of(name)
    if (
        stl.is_whole(data)
        or (suffix == ".stl" and (len(data) == stl.HEADER_BYTES or stl.is_uncounted(data)))
        or (stl.is_miscounted(data) and not foreign.is_foreign_mesh(suffix))
    ):
        return stl.read_binary_stl
    if b"\0" not in head[: stl.HEADER_BYTES + 1024]:
        for pattern, reader in _TEXT_FORMATS:
            if pattern.search(head):
                return reader
    raise foreign.refusal_for(".gltf" if re.match(rb'(?s)\s*\{.*"accessors"', head) else suffix)
