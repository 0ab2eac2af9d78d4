"""What the API, the site and the worker share. Callers own the transaction; these functions never commit."""
