"""Finds the files that give a mesh its texture: an OBJ names MTL files, and those name the images.

References to files stay as bytes, because these formats do not say how their text is encoded.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from facescreen.filetypes import PICTURE_SUFFIXES, suffix_of

# A mesh names its materials before its vertices.
HEAD_BYTES = 2**16
# A scan's MTL file takes a few hundred bytes.
MAX_MTL_BYTES = 2**20

_OPTIONS = re.compile(rb"\A(?:-[a-z]++(?:\s++(?:[-+.\d]++|on|off)(?=\s))*+\s++)++")


def material_files(obj: bytes) -> list[bytes]:
    """Return an OBJ file's references to MTL files. A statement may name several, or one with spaces."""
    statements = _statements(b"mtllib", obj[:HEAD_BYTES])
    names = (name for _, value in statements for name in re.split(rb"(?i)(?<=\.mtl)\s+", value.strip()))
    return list(dict.fromkeys(names))


def images_of_materials(mtl: bytes) -> dict[bytes, bytes]:
    """Return the name of each material in an MTL file, and its reference to a colour image."""
    images, material = {}, b""
    for keyword, value in _statements(b"newmtl|map_Kd", mtl[:MAX_MTL_BYTES]):
        if keyword.lower() == b"newmtl":
            material = value.strip()
        else:
            images[material] = _OPTIONS.sub(b"", value)
    return images


def images_of_ply(ply: bytes) -> list[bytes]:
    """Return the references to images in a PLY file's header, where MeshLab and Artec write them."""
    header = ply[:HEAD_BYTES].partition(b"end_header")[0]
    return [reference for _, reference in _statements(rb"comment[ \t]+TextureFile", header)]


def _statements(keywords: bytes, text: bytes) -> list[tuple[bytes, bytes]]:
    """Return the keyword and the rest of each line that starts with one of these, in any letter case."""
    # A pattern that starts with a fixed byte is several times quicker to search for.
    pattern = rb"\n(?:\xef\xbb\xbf)?[ \t]*+((?i:%s))[ \t]++([^\n]{1,1024})" % keywords
    return re.findall(pattern, b"\n" + text.replace(b"\r", b"\n"))


class FileIndex:
    """Finds the file that a reference means, in any letter case, among paths relative to the mesh."""

    def __init__(self, paths: Iterable[str]) -> None:
        by_path = {spelling: path for path in paths for spelling in _spellings(path)}
        self._paths = {spelling.rpartition(b"/")[2]: path for spelling, path in by_path.items()} | by_path

    def find(self, reference: bytes) -> str | None:
        """Exporters often write a path on their own machine, so the base name alone is tried too."""
        path = _portable(reference).lower()
        return self._paths.get(path) or self._paths.get(path.rpartition(b"/")[2])


def missing(mesh: Path) -> list[str]:
    """Return the MTL files and images that a mesh names, but that are not beside it."""
    return [os.fsdecode(_portable(reference)) for reference, path in _named(mesh).items() if path is None]


def companions(mesh: Path) -> list[Path]:
    """Return the readable MTL files and images that a mesh names, in its own folder or below it."""
    return list(dict.fromkeys(filter(None, _named(mesh).values())))


def _named(mesh: Path) -> dict[bytes, Path | None]:
    head = _head(mesh, HEAD_BYTES) if suffix_of(mesh.name) in (".obj", ".ply") else b""
    libraries = {each: _beside(mesh, each, (".mtl",)) for each in material_files(head)}
    images = images_of_ply(head)
    for library in set(filter(None, libraries.values())):
        images += images_of_materials(_head(library, MAX_MTL_BYTES)).values()
    return libraries | {each: _beside(mesh, each, PICTURE_SUFFIXES) for each in sorted(set(images))}


def _beside(mesh: Path, reference: bytes, suffixes: tuple[str, ...]) -> Path | None:
    """A reference is someone else's text, so it can only find a file of these kinds in the mesh's folder."""
    folder, path = mesh.parent, Path(os.fsdecode(_portable(reference)))
    if path.anchor or ".." in path.parts or not _head(folder / path, 1):
        try:
            path = Path(_index(folder.absolute(), folder.stat().st_mtime_ns).find(reference) or "")
        except OSError:
            return None
    return folder / path if suffix_of(path.name) in suffixes and _head(folder / path, 1) else None


@lru_cache(maxsize=1)
def _index(folder: Path, modified_ns: int) -> FileIndex:
    """A cohort's scans may all lie in one folder, which is then listed once."""
    return FileIndex(path.name for path in folder.iterdir())


def _portable(reference: bytes) -> bytes:
    return reference.strip().strip(b'"').replace(b"\\", b"/").removeprefix(b"./")


def _spellings(path: str) -> Iterator[bytes]:
    composed, decomposed = unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)
    # Python reads a zip's names as cp437 unless they are marked, so that encoding gives their bytes back.
    for text, encoding in ((composed, "utf-8"), (decomposed, "utf-8"), (composed, "cp1252"), (path, "cp437")):
        with suppress(UnicodeEncodeError):
            yield _portable(text.encode(encoding)).lower()


def _head(path: Path, size: int) -> bytes:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(size)
    return b""
