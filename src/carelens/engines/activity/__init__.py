"""Care task recognition from a vest and two watches: timelines and task verdicts."""
