"""The Celery app, the scheduler and the map from job kinds to handlers."""
