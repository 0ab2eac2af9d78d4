"""Names the files that clinics send but we do not read, so that each gets its own advice."""

from pathlib import PurePosixPath

from models.result import Refused
from models.scan import refusals

_IN_OWN_SOFTWARE = "Open it in {} and export it as OBJ."
_MESH_FORMATS = {
    ".tsb": ("3dMD .tsb files", _IN_OWN_SOFTWARE.format("the 3dMD software")),
    ".tom": ("Vectra .tom files", _IN_OWN_SOFTWARE.format("the Vectra software")),
    ".3df": ("Cliniface .3df files", _IN_OWN_SOFTWARE.format("Cliniface")),
    ".blend": ("Blender files", _IN_OWN_SOFTWARE.format("Blender")),
    ".gltf": ("text glTF files", "Export the scan as binary glTF (GLB) or OBJ."),
    **{suffix: (f"{suffix} point clouds", "Export the points as PLY.") for suffix in (".laz", ".e57")},
    ".dcm": ("DICOM images", f"Extract the skin's surface first. {refusals.EXPORT}"),
    **dict.fromkeys((".wrl", ".vrml"), ("VRML (.wrl) files", refusals.EXPORT)),
    **dict.fromkeys((".usdz", ".usdc", ".usda", ".usd"), ("USD and USDZ (.usdz) files", refusals.EXPORT)),
    **{
        suffix: (f"{suffix} files", refusals.EXPORT)
        for suffix in (".fbx", ".dae", ".3ds", ".3mf", ".x3d", ".vtk", ".vtp", ".drc", ".step", ".stp")
    },
}
_ARCHIVES = (".zip", ".gz", ".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz")
_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".heic")
_SIGNATURES = (
    (0, b"#VRML", ".wrl"), (0, b"PXR-USDC", ".usdc"), (0, b"#usda", ".usda"), (0, b"Kaydara FBX", ".fbx"),
    (0, b"BLENDER", ".blend"), (0, b"# vtk", ".vtk"), (0, b"DRACO", ".drc"), (128, b"DICM", ".dcm"),
    (0, b"ASTM-E57", ".e57"),
    (257, b"ustar", ".tar"), (0, b"7z\xbc\xaf", ".7z"), (0, b"Rar!", ".rar"), (0, b"\xfd7zXZ", ".xz"),
    (0, b"PK\x03\x04", ".zip"), (0, b"\x1f\x8b\x08", ".gz"),
    (0, b"\xff\xd8\xff", ".jpg"), (0, b"\x89PNG", ".png"),
)  # fmt: skip


def suffix_of(name: str) -> str:
    """Return a file name's lower-case suffix, looking through `.gz`."""
    return PurePosixPath(name.strip().lower().removesuffix(".gz")).suffix


def suffix_by_signature(data: bytes) -> str | None:
    return next((suffix for at, signature, suffix in _SIGNATURES if data.startswith(signature, at)), None)


def is_foreign_mesh(suffix: str) -> bool:
    return suffix in _MESH_FORMATS


def refusal_for(suffix: str) -> Refused:
    if suffix in _MESH_FORMATS:
        return refusals.unsupported(*_MESH_FORMATS[suffix])
    if suffix in _ARCHIVES:
        return refusals.unsupported(
            "this kind of archive", "Send the mesh itself, gzipped or in a plain zip."
        )
    if suffix in _PICTURES:
        return refusals.not_a_mesh("The file is a picture, not a 3D scan")
    if suffix == ".mtl":
        return refusals.not_a_mesh(
            "The file describes a scan's materials, and the .obj beside it is the scan"
        )
    return refusals.not_a_mesh("The file is not a 3D mesh")
