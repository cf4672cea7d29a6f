"""The catalogue of care tasks: the defaults, and what an agency adds."""
