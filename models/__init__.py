"""The science: reading, registering, scoring and explaining a face scan."""
