"""Finds the one face in a scan, and its units."""
