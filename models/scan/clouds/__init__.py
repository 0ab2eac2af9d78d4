"""Point clouds: their formats, and the surface through their points."""
