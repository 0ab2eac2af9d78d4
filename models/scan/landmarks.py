"""Named landmarks sent with a scan: a table, MeshLab's .pp, or 3D Slicer's .mrk.json or .fcsv."""

import csv
import json
import re
from typing import Any
from xml.etree import ElementTree

import numpy as np

from models.anatomy import LANDMARKS
from models.hints import Hints
from models.result import Refused
from models.scan.landmark_names import canonical_name
from models.scan.mesh import MAX_COORDINATE, Floats, Space
from models.tables.reading import read_table
from models.tables.sheets import InvalidTable, decode

# Slicer writes about 600 bytes a point.
MAX_LANDMARK_BYTES = 2**20
# Fewer do not fix a pose.
MIN_LANDMARKS = 3
# Nor do points whose spread across their line is under this share of their spread along it.
MIN_BREADTH = 0.01
_SPACES = {"LPS": "LPS", "1": "LPS", "RAS": "RAS", "0": "RAS"}
_NAME = ("landmark", "label", "point", "landmark name", "id")
# Plain x, y and z are in the scan's own frame, whichever that is.
_AXES = {"xyz": None, "lps": "LPS", "ras": "RAS"}
# How R, Python, MATLAB and Excel write a landmark that was not placed.
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
# The column of an .fcsv, after those that its header names, that holds 2 once a point is placed.
_STATUS_COLUMN, _PLACED = 14, "2"

Points = list[tuple[str, Floats]]


def read_landmarks(data: bytes, space: Space = "LPS") -> dict[str, Floats]:
    """Return the points that the template also has, by Farkas name, in the scan's frame and units.

    `space` is the scan's. Points that were saved in the other of LPS and RAS are turned to match.
    """
    if len(data) > MAX_LANDMARK_BYTES:
        raise _refusal(f"It is larger than {MAX_LANDMARK_BYTES >> 20} MiB")
    try:
        points = _parse(data, space)
    except InvalidTable as error:
        raise _refusal(str(error).removesuffix(".")) from None
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
        SyntaxError,
        csv.Error,
    ):
        raise _refusal("It is damaged, or a point does not have a name and three numbers") from None
    return _checked(points)


def placed_landmarks(hints: Hints, space: Space) -> dict[str, Floats]:
    """Return all that a person placed. Points placed one by one, however few, stand over the file's."""
    landmarks = {} if hints.landmarks is None else read_landmarks(hints.landmarks, space)
    for name, point in hints.points:
        if name not in LANDMARKS or not (np.abs(point) < MAX_COORDINATE).all():
            raise Refused("invalid_landmarks", "A placed point needs a Farkas name and three finite numbers.")
        landmarks[name] = np.array(point, np.float64)
    return landmarks


def _parse(data: bytes, space: Space) -> Points:
    text = decode(data).lstrip()
    if text.startswith("{"):
        return _slicer_json(json.loads(text), space)
    if text.startswith("<"):
        return _meshlab(text)
    if re.match(r"(?i)#\s*(markups\sfiducial|coordinatesystem|columns\s*=)", text):
        return _slicer_csv(text, space)
    return _table(data, space)


def _slicer_json(document: dict[str, Any], space: Space) -> Points:
    return [
        (point.get("label", ""), _position(point["position"], markup.get("coordinateSystem", "LPS"), space))
        for markup in document["markups"]
        for point in markup.get("controlPoints", [])
        if point.get("positionStatus", "defined") == "defined"
    ]


def _slicer_csv(text: str, space: Space) -> Points:
    lines = [line for line in text.splitlines() if line.strip()]
    pairs = re.findall(r"(?m)^#\s*(\w+)\s*=(.*)", "\n".join(lines))
    settings = {key.lower(): value.strip() for key, value in pairs}
    columns = settings.get("columns", "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label").split(",")
    system, points = settings.get("coordinatesystem", "RAS"), []
    for cells in csv.reader(line for line in lines if not line.startswith("#")):
        row, status = dict(zip(columns, cells, strict=False)), "".join(cells[_STATUS_COLUMN:][:1]).strip()
        coordinates = [row[axis] for axis in "xyz"]
        if status in ("", _PLACED) and not _is_missing(coordinates):
            points.append((row["label"], _position(coordinates, system, space)))
    return points


def _meshlab(text: str) -> Points:
    if "<!ENTITY" in text:
        raise ValueError("MeshLab declares no entities, and they can expand without bound")
    return [
        (point.get("name", ""), np.array([point.attrib[axis] for axis in "xyz"], np.float64))
        for point in ElementTree.fromstring(text).iter("point")
        if point.get("active") != "0"
    ]


def _table(data: bytes, space: Space) -> Points:
    columns = {"name": _NAME, **dict.fromkeys([*"xyzlprsa", "defined"], ())}
    layouts = [("name", *axes) for axes in _AXES]
    table = read_table(data, columns, layouts, headless=layouts[0])
    axes = next(axes for axes in _AXES if all(axis in table.columns for axis in axes))
    # Slicer's own tables keep an unplaced point, with 0 under `defined`.
    rows = [row for row in table.rows if row["defined"] != "0" and not _is_missing([row[a] for a in axes])]
    numbers, system = table.numbers(rows, axes), _AXES[axes] or space
    return [(row["name"], _position(xyz, system, space)) for row, xyz in zip(rows, numbers, strict=True)]


def _is_missing(coordinates: list[str]) -> bool:
    return all(cell.strip().casefold() in _MISSING for cell in coordinates)


def _position(coordinates: Any, system: object, space: Space) -> Floats:
    if str(system).upper() not in _SPACES:
        raise _refusal("Its coordinate system is neither LPS nor RAS")
    sign = 1 if _SPACES[str(system).upper()] == space else -1
    return np.array(coordinates, np.float64).reshape(3) * (sign, sign, 1)


def _checked(points: Points) -> dict[str, Floats]:
    known: dict[str, Floats] = {}
    for label, position in points:
        name = canonical_name(str(label))
        if name is None:
            continue
        if name in known:
            raise _refusal(f"It gives {name} twice")
        if not (abs(position) < MAX_COORDINATE).all():
            raise _refusal(f"The coordinates of {name} are not finite numbers")
        known[name] = position
    if len(known) < MIN_LANDMARKS:
        raise _refusal(f"Only {len(known)} of its {len(points)} points have a name that FaceScreen knows")
    positions = np.stack(list(known.values()))
    length, breadth, _ = np.linalg.svdvals(positions - positions.mean(0))
    if breadth <= MIN_BREADTH * length:
        raise _refusal("Its points lie on one line")
    return known


def _refusal(cause: str) -> Refused:
    return Refused(
        "invalid_landmarks",
        f"The landmark file cannot be used. {cause}. Send three or more points with Farkas names, such as "
        "ex_r, ex_l and prn, as CSV (name, x, y, z), MeshLab .pp, or Slicer .mrk.json or .fcsv.",
    )
