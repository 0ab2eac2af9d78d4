"""Tells a scan's format from its content, and reads its geometry."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from models.result import MAX_SCAN_BYTES
from models.scan import archives, foreign, mesh, refusals, stl
from models.scan.clouds import formats as clouds
from models.scan.clouds.surfacing import surface_through
from models.scan.glb import read_glb
from models.scan.mesh import Scan
from models.scan.obj import read_obj
from models.scan.off import read_off
from models.scan.ply import read_ply
from models.tables.sheets import decode

# Room for any comments that come before the first vertex.
SNIFFED_BYTES = 2**18

# 3D Slicer states the frame among a file's first comments.
HEADER_BYTES = 1024

_PLY = r"(?i)\A\s*ply[ \t]*[\r\n]"
_TEXT_FORMATS: tuple[tuple[str, Callable[[str], Scan]], ...] = (
    (_PLY, lambda text: read_ply(text.encode())),
    (r"\A(?:\s|#[^\r\n]*)*+(?:ST)?C?N?OFF[\s\d]", read_off),
    (r"(?i)\A\s*solid[^\r\n]*\s+(?:facet|endsolid)", stl.read_text_stl),
    (r"(?:\A|[\r\n])[ \t]*+(?:[vf][ \t]++(?:[-+.\d]|(?i:nan|inf))|mtllib )", read_obj),
    (clouds.XYZ, clouds.read_xyz),
)


def read_scan(data: bytes, name: str = "") -> Scan:
    """Return the welded mesh that a file holds, or raise `Refused`.

    The name only improves the advice for a format that has no signature.
    """
    return prepared(read_mesh(data, name))


def read_mesh(data: bytes, name: str = "") -> Scan:
    """Return the file's own vertices, in its order. A point cloud has no triangles."""
    if len(data) > MAX_SCAN_BYTES:
        raise refusals.too_large()
    data, name = archives.unpack(data, name)
    # NaN and overflow are refused by `check`, not warned about.
    with np.errstate(all="ignore"):
        scan = _read(data, foreign.suffix_of(name))
    return replace(scan, space="RAS") if "SPACE=RAS" in decode(data[:HEADER_BYTES]) else scan


def prepared(scan: Scan) -> Scan:
    """Return the mesh checked and welded, or a point cloud's surface."""
    if len(scan.triangles):
        mesh.check(scan)
        return replace(mesh.weld(scan), space=scan.space)
    if len(scan.vertices) > refusals.MAX_POINTS:
        raise refusals.too_many_points()
    # A depth camera writes NaN where it saw nothing.
    seen = replace(scan, vertices=scan.vertices[~np.isnan(scan.vertices).all(1)])
    mesh.check(seen)
    return replace(surface_through(seen.vertices), space=scan.space, meshed=False)


def scan_bytes(path: Path) -> bytes:
    """Return a scan file's content. One past the size limit is refused unread."""
    if path.stat().st_size > MAX_SCAN_BYTES:
        raise refusals.too_large()
    with path.open("rb") as file:
        return file.read(MAX_SCAN_BYTES + 1)  # A pipe has no size to check.


def _read(data: bytes, suffix: str) -> Scan:
    if re.match(_PLY.encode(), data):
        return read_ply(data)
    if data.startswith(b"glTF"):
        return read_glb(data)
    if data.startswith(b"LASF"):
        return clouds.read_las(data)
    if re.match(clouds.PCD, data):
        return clouds.read_pcd(data)
    if signed := foreign.suffix_by_signature(data):
        raise foreign.refusal_for(signed)
    if stl.is_whole(data):
        return stl.read_binary_stl(data)
    text = decode(data)
    if "\0" not in text[:HEADER_BYTES]:
        return _read_text(text, suffix)
    if (suffix == ".stl" and stl.is_uncounted(data)) or (
        stl.is_miscounted(data) and not foreign.is_foreign_mesh(suffix)
    ):
        return stl.read_binary_stl(data)
    raise foreign.refusal_for(suffix)


def _read_text(text: str, suffix: str) -> Scan:
    if not text or text.isspace():
        raise refusals.empty()
    head = text[:SNIFFED_BYTES]
    for pattern, reader in _TEXT_FORMATS:
        if re.search(pattern, head):
            return reader(text)
    raise foreign.refusal_for(".gltf" if re.match(r'(?s)\s*\{.*"accessors"', head) else suffix)
