"""Server-rendered pages. They read stored results; their forms call the API."""
