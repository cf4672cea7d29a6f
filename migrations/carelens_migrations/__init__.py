"""Alembic migrations, run on every start."""
