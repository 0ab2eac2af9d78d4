"""Measurements, their norms, and the phenotype terms that they suggest."""
