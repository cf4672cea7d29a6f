"""Detect weakness in a motion log with a per-resident Bayesian network and baseline."""
