"""The platform's domains, a folder each."""
