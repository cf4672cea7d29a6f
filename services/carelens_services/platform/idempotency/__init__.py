"""Idempotency keys, so that a repeated request is applied once."""
