"""Controls in, bundle out."""
