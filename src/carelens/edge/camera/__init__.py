"""The camera agent. Requires the `camera` extra."""
