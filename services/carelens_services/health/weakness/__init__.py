"""The weakness score in the platform: its jobs, models and activity names."""
