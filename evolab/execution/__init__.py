"""Execution of a user's target in subprocesses, locally or on a cluster."""
