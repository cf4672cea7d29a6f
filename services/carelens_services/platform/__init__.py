"""Infrastructure for all contexts: the database, jobs, the outbox and model storage."""
