"""Compare room events with the resident's routine, using the dual-graph model."""
