"""Kinect assessments, ratings and ECOG-style estimates."""
