"""The installation as a whole: which services live, and how the work keeps up."""
