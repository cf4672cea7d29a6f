"""Stretches of time labelled with an activity or a state of health."""
