"""The organisation's limits for visits, and its service and reason codes."""
