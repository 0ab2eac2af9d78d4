"""A bundle: everything that screening needs, in one safetensors file."""
