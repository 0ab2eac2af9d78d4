"""Takes a coarse fit to its end."""
