"""Caregivers' concerns, and the checks that clinicians ask them to make."""
