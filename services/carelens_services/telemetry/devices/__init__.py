"""Devices, their keys, who has them when, and their times of contact."""
