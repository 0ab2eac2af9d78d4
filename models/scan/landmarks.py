"""Named landmarks sent with a scan: a table, MeshLab's .pp, or 3D Slicer's .mrk.json or .fcsv."""

import codecs
import csv
import json
import re
from typing import Any
from xml.etree import ElementTree

import numpy as np

from models.result import Refused
from models.scan.landmark_names import canonical_name
from models.scan.mesh import MAX_COORDINATE, Floats
from models.tables.reading import read_table
from models.tables.sheets import InvalidTable

# Slicer writes about 600 bytes a point.
MAX_LANDMARK_BYTES = 2**20
# Fewer do not fix a pose.
MIN_LANDMARKS = 3
# Nor do points whose spread across their line is under this share of their spread along it.
MIN_BREADTH = 0.01
# Slicer takes a mesh file's own coordinates to be LPS, so RAS points are turned to match.
_TO_SCAN_FRAME = {"LPS": (1, 1, 1), "1": (1, 1, 1), "RAS": (-1, -1, 1), "0": (-1, -1, 1)}
_NAME = ("landmark", "label", "point", "landmark name", "id")
_AXES = {"xyz": "LPS", "lps": "LPS", "ras": "RAS"}

Points = list[tuple[str, Floats]]


def read_landmarks(data: bytes) -> dict[str, Floats]:
    """Return the points that the template also has, by Farkas name, in the scan's frame and units."""
    if len(data) > MAX_LANDMARK_BYTES:
        raise _refusal(f"It is larger than {MAX_LANDMARK_BYTES >> 20} MiB")
    try:
        points = _parse(data)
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


def _parse(data: bytes) -> Points:
    start = data.removeprefix(codecs.BOM_UTF8).lstrip()
    if start.startswith(b"{"):
        return _slicer_json(json.loads(start))
    if start.startswith(b"<"):
        return _meshlab(start)
    if re.match(rb"(?i)#\s*(markups fiducial|coordinatesystem|columns\s*=)", start):
        return _slicer_csv(start.decode(errors="replace"))
    return _table(data)


def _slicer_json(document: dict[str, Any]) -> Points:
    return [
        (point.get("label", ""), _position(point["position"], markup.get("coordinateSystem", "LPS")))
        for markup in document["markups"]
        for point in markup.get("controlPoints", [])
        if point.get("positionStatus", "defined") == "defined"
    ]


def _slicer_csv(text: str) -> Points:
    settings = {key.lower(): value.strip() for key, value in re.findall(r"(?m)^#\s*(\w+)\s*=(.*)", text)}
    columns = settings.get("columns", "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label").split(",")
    system = settings.get("coordinatesystem", "RAS")
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return [
        (row["label"], _position([row[axis] for axis in "xyz"], system))
        for row in csv.DictReader(lines, columns)
    ]


def _meshlab(data: bytes) -> Points:
    if b"<!ENTITY" in data:
        raise ValueError("MeshLab declares no entities, and they can expand without bound")
    return [
        (point.get("name", ""), _position([point.attrib[axis] for axis in "xyz"], "LPS"))
        for point in ElementTree.fromstring(data).iter("point")
        if point.get("active") != "0"
    ]


def _table(data: bytes) -> Points:
    columns = {"name": _NAME, **dict.fromkeys("xyzlprsa", ())}
    layouts = [("name", *axes) for axes in _AXES]
    table = read_table(data, columns, layouts, headless=layouts[0])
    axes = next(axes for axes in _AXES if all(axis in table.columns for axis in axes))
    # A landmark that could not be placed is often left in the list, with no coordinates.
    rows = [row for row in table.rows if any(row[axis] for axis in axes)]
    numbers = table.numbers(rows, axes)
    return [(row["name"], _position(xyz, _AXES[axes])) for row, xyz in zip(rows, numbers, strict=True)]


def _position(coordinates: Any, system: str) -> Floats:
    if str(system).upper() not in _TO_SCAN_FRAME:
        raise _refusal("Its coordinate system is neither LPS nor RAS")
    return np.array(coordinates, np.float64).reshape(3) * _TO_SCAN_FRAME[str(system).upper()]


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
