"""Atomic imports of people and schedules, with a preview mode."""
