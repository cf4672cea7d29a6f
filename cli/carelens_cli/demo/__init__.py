"""`carelens demo`: a simulated agency that sends its data through the HTTP API."""
