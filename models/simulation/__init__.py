"""Simulated people, conditions and scans."""
