"""The room sensors of each home: their settings, batteries and availability."""
