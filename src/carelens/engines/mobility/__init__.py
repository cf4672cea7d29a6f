"""Kinect assessments: clinical measures, an ECOG-style estimate and cohort groups."""
