"""Caregivers' days off, and who covers for them."""
