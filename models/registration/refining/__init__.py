"""Takes a coarse fit to its end, and tells skin from what covers it."""
