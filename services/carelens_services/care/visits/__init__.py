"""Visits: planned caregivers and tasks, attendance and task outcomes."""
