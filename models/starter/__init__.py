"""The starter bundle: our template, and a population simulated from public statistics."""
