"""FastAPI dependencies and responses that the `api` modules of all contexts share."""
