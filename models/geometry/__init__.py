"""Meshes, rigid motion and the template."""
