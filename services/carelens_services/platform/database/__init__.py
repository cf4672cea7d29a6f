"""Connections, column types and the scope that confines queries to one organisation."""
