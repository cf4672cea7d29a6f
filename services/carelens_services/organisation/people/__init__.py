"""Caregivers and residents."""
