"""Alembic migrations. They are installed with the package, and every command applies them."""
