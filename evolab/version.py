"""The version of what evolab computes."""

ALGORITHMS_VERSION = 2
"""Raise it whenever one spec would give another result. It is part of every job's id."""
