"""Tasks, care plans, visits, their audit and their review."""
