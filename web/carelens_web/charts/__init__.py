"""Plotly figures, one module per subject."""
