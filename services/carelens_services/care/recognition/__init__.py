"""Activity recognition from wearables: enrolment, model training and visit audits."""
