"""A large simulated agency on PostgreSQL, and the workloads timed on it."""
