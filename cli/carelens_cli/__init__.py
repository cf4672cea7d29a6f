"""The `carelens` command. Heavy imports stay inside commands so that help is fast."""
