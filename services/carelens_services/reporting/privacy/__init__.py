"""Consent, export, erasure and retention, which span all other domains."""
