"""Meshes, pictures and the viewer's data."""
