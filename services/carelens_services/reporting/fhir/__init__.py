"""FHIR R4 bundles of visits and of health results."""
