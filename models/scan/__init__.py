"""Reading scans and their landmarks from bytes."""

from models.scan.landmarks import read_landmarks
from models.scan.mesh import Scan
from models.scan.reading import prepared, read_mesh, read_scan, scan_bytes

__all__ = ["Scan", "prepared", "read_landmarks", "read_mesh", "read_scan", "scan_bytes"]
