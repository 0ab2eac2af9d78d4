"""Takes the one mesh out of a gzip or zip file, in memory and within the size limit."""

import gzip
import io
import zipfile
import zlib

from models.result import MAX_SCAN_BYTES
from models.scan import foreign, refusals

MESH_SUFFIXES = (".obj", ".ply", ".stl", ".glb", ".off")
CLOUD_SUFFIXES = (".xyz", ".pts", ".pcd", ".las")  # Read only where a zip has no mesh.
# Most scans unpack to less. A larger one is measured before it is kept, so a bomb takes little memory.
TRUSTED_BYTES = 2**25
# A scanner's folder holds tens of files, and listing millions would take gigabytes.
MAX_ZIP_ENTRIES = 10_000
_REZIP = "Send the mesh itself, or zip its folder again with the default settings."


def unpack(data: bytes, name: str) -> tuple[bytes, str]:
    """Return the content and name of the mesh. Anything that is not an archive passes through."""
    data = _gunzip(data)
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        data, name = _unzip(data)
        data = _gunzip(data)
    return data, name


def _gunzip(data: bytes) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            content = stream.read(TRUSTED_BYTES)
            if len(content) < TRUSTED_BYTES:
                return content
            size = stream.seek(MAX_SCAN_BYTES + 1)
            if size > MAX_SCAN_BYTES:
                raise refusals.too_large()
            stream.seek(0)
            return stream.read(size)
    except EOFError:
        raise refusals.truncated("its gzip stream stops early") from None
    except (gzip.BadGzipFile, zlib.error):
        raise refusals.damaged("it fails gzip's own check") from None


def _unzip(data: bytes) -> tuple[bytes, str]:
    if data.count(b"PK\x01\x02") > MAX_ZIP_ENTRIES:
        raise refusals.unsupported(f"zips of more than {MAX_ZIP_ENTRIES:,} files", _REZIP)
    # A zip ends with a 22-byte record, and then a comment of up to 64 KiB.
    if b"PK\x05\x06" not in data[-(2**16 + 22) : -18]:
        raise refusals.truncated("the zip's list of files is missing")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            member = _only_mesh(archive.infolist())
            _check_member(member)
            with archive.open(member) as stream:
                return stream.read(member.file_size + 1), member.filename
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, NotImplementedError):
        raise refusals.damaged("it fails the zip's own check") from None


def _only_mesh(members: list[zipfile.ZipInfo]) -> zipfile.ZipInfo:
    # macOS adds a hidden companion, with the same suffix, for every file.
    files = [m for m in members if not (m.filename.endswith("/") or _is_companion(m.filename))]
    meshes = [member for member in files if foreign.suffix_of(member.filename) in MESH_SUFFIXES]
    meshes = meshes or [member for member in files if foreign.suffix_of(member.filename) in CLOUD_SUFFIXES]
    if len(meshes) > 1:
        raise refusals.multiple_meshes(len(meshes))
    if meshes:
        return meshes[0]
    for member in files:
        suffix = ".3mf" if member.filename.endswith(".model") else foreign.suffix_of(member.filename)
        if foreign.is_foreign_mesh(suffix) or suffix == ".zip":
            raise foreign.refusal_for(suffix)
    raise refusals.not_a_mesh("The zip holds no mesh")


def _is_companion(name: str) -> bool:
    return any(part == "__MACOSX" or part.startswith("._") for part in name.replace("\\", "/").split("/"))


def _check_member(member: zipfile.ZipInfo) -> None:
    if member.file_size > MAX_SCAN_BYTES:
        raise refusals.too_large()
    if member.flag_bits & 1:
        raise refusals.unsupported("zips with a password", _REZIP)
    # zipfile bounds the memory that it unpacks into only for these two methods.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise refusals.unsupported("this zip's compression method", _REZIP)
