"""Tuning of a user's target algorithm: its description, the pipeline, the run log and failure detection."""
