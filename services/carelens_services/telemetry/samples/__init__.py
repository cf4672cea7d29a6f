"""Stored streams: compressed chunks, and the one reader that merges them."""
