"""Manifests, the choice of their rows, and the cache of their registrations."""
