"""Home monitoring: floor plans, daily scores and urgent findings."""
