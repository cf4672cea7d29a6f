"""Conversion of video frames to motion log rows. Requires the `camera` extra."""
