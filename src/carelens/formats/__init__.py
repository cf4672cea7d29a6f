"""Parsers that convert files and device payloads to recordings."""
