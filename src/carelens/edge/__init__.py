"""Device-side code: the spooling client and the camera agent."""
