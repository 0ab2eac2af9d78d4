"""Fits the prior's shapes to a scan's surface."""
