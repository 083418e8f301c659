"""Readers of users' data files: tables of results and problem instances."""
