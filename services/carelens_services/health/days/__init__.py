"""Daily summaries, results, marks, baselines and alerts, for every daily stream."""
