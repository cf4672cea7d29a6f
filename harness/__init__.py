"""Temporary servers, API clients and simulated data for tests and benchmarks."""
