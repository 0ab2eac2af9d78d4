"""Recognises what version 0.1.0 wrote, by its content, since that version kept no ledger."""

import hashlib
import json
import re
import struct
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

HEAD_BYTES = 2**14


def _png(width: int, *heights: int) -> bytes:
    """Its pictures bear no mark, but each has its own size."""
    sizes = b"|".join(re.escape(struct.pack(">II", width, height)) for height in heights)
    return rb"^\x89PNG.{8}IHDR(?:" + sizes + b")"


def _csv(header: str) -> bytes:
    return f"^{header}\r\n".encode()


_PLOT = b".*Matplotlib"
_GLB = b'^glTF.*"generator": "FaceScreen"'
_AUC = "auc_mean,auc_sd,splits"
_LEFT_OUT = _csv("row,id,code,reason")
_SCORES = r"(,(pca|between|within)_\d+)+"
_FACE = {
    "heatmap.ply": b'^ply.*comment FaceScreen model "',
    "heatmap.glb": _GLB,
    "explanation.glb": _GLB,
    "front.png": _png(360, 512),
    "side.png": _png(360, 512),
    "fit.png": _png(1080, 450),
}
_MARKS = {
    "screening": _FACE
    | {"report.pdf": rb"^%PDF.*/Creator \(FaceScreen 0\.1\.0\)", "viewer.safetensors": b'"scan_triangles"'},
    "batch": {
        "results.csv": _csv(
            "id,status,flagged,percentile,score,threshold,age,sex,density_flow_percentile,"
            "manifold_flow_percentile,mpca_percentile,signature_percentile,regional_percentile,top_region,"
            "findings,coverage,units,advice,refusal_code,refusal_message,model_id,model_reference,row,scan,folder"
        )
    },
    "mpca": {
        "eigenvalues.csv": _csv("mode,pca,between,within"),
        "errors.csv": _csv("model,between_modes,modes,mean,sd,maximum"),
        "left_out.csv": _csv("what,reason"),
        "modes.csv": _csv("level,mode,sd,landmark,x,y(,z)?"),
        "scores.csv": _csv(f"specimen,group{_SCORES}"),
        "centroids.csv": _csv(f"group,specimens{_SCORES}"),
        "eigenvalues.png": _png(1430, 546) + _PLOT,
        "errors.png": _png(845, 546) + _PLOT,
        "scores.png": _png(1820, 1092) + _PLOT,
        **{f"mode_{mode}.png": _png(1560, 623, 624, 1612) + _PLOT for mode in (1, 2, 3)},
    },
    "evaluate": {
        "left_out.csv": _LEFT_OUT,
        "roc.csv": _csv("family,model,controls_flagged,cases_flagged"),
        "scorers.csv": _csv(f"scorer,auc,auc_low,auc_high,{_AUC}"),
        "scores.csv": _csv("id,age,sex,group,diagnosis,split,flagged,percentile,headline,[a-z_,]+,regional"),
        "subgroups.csv": _csv("by,name,cases,controls,sensitivity,[a-z_,]+,auc_high"),
        "table2_supervised.csv": _csv(f"model,vertices,training_cases,{_AUC}"),
        "table3_density.csv": _csv(f"model,vertices,{_AUC}"),
        "table4_manifold.csv": _csv(f"model,vertices,dimensions,{_AUC}"),
        "report.html": b"<title>FaceScreen evaluation</title>",
    },
    "demo": {"demo-face.ply": b"^ply.*comment A simulated face, made by FaceScreen"},
}
_BUNDLE = re.escape(rb'{"__metadata__":{"facescreen":"{\"format\":1,')
_SIMULATED_MANIFEST = _csv("id,scan,age,sex,person,diagnosis") + rb"(sim\d+-\d+),\1\.ply,[\d.]+,\w+,\1,"
_DOCUMENT_FIELDS = {"id", "status", "result", "model", "software_version", "rescored_from", "files"}


def written_by_0_1_0(folder: Path, kind: str, names: Collection[str]) -> list[str]:
    """Return the files that it left in a folder for this kind of run, whose own files are `names`."""
    marks = _MARKS.get(kind, {})
    if kind == "screening":
        return _unless_only_pictures(
            [*_marked(folder, marks), *(["result.json"] if _document(folder) else [])]
        )
    if kind == "batch":
        return [*_batch_rows(folder), *_marked(folder, marks)]
    if kind == "simulate":
        scans = {path.name: _MARKS["demo"]["demo-face.ply"] for path in folder.glob("sim[0-9]*-[0-9]*.ply")}
        plain = {name: mark for name, mark in scans.items() if re.fullmatch(r"sim\d+-\d{5,}\.ply", name)}
        return _marked(folder, plain | {"manifest.csv": _SIMULATED_MANIFEST})
    if kind.startswith("train-"):
        marks = {name: _LEFT_OUT if name.endswith(".left-out.csv") else _BUNDLE for name in names}
    return _unless_only_pictures(_marked(folder, marks))


def _unless_only_pictures(names: list[str]) -> list[str]:
    """A size alone shows nothing: a user's own picture may have it, or she may have kept only that one."""
    return [] if all(name.endswith(".png") for name in names) else names


def _batch_rows(folder: Path) -> list[str]:
    """A row's folder is named for its id. One that `screen` wrote is not, and is left alone."""
    names = []
    for row in sorted(path.parent for path in folder.glob("*/result.json")):
        if not row.is_symlink() and (document := _document(row)):
            id = str(document["id"])
            if row.name == id or row.name.endswith("-" + hashlib.sha256(id.encode()).hexdigest()[:8]):
                names += [f"{row.name}/{name}" for name in (*_marked(row, _FACE), "result.json")]
    return names


def _marked(folder: Path, marks: Mapping[str, bytes]) -> list[str]:
    return [name for name, mark in marks.items() if re.search(mark, _ends(folder / name), re.DOTALL)]


def _document(folder: Path) -> dict[str, Any] | None:
    path = folder / "result.json"
    try:
        document = json.loads(path.read_bytes()) if _ends(path) else None
    except ValueError:
        return None
    # Later versions add `geometry`, and keep a ledger.
    is_old = isinstance(document, dict) and document.keys() >= _DOCUMENT_FIELDS and "geometry" not in document
    return document if is_old else None


def _ends(path: Path) -> bytes:
    """Return the start and the end of a plain file that can be read, and otherwise nothing."""
    try:
        if path.is_symlink() or not path.is_file():
            return b""
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
            file.seek(max(path.stat().st_size - HEAD_BYTES, len(head)))
            return head + file.read()
    except PermissionError:
        return b""
