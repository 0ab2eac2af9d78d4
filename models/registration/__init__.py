"""Finds the face in a scan and brings the template into correspondence with it."""
