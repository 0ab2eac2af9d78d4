"""Splits, the papers' tables, metrics and the report."""
