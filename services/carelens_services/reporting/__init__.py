"""Views and operations that span the other contexts."""
