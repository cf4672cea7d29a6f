"""One open alert per subject and kind, for all streams."""
