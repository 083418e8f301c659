"""Experiments as persistent jobs, which can be queued, run by workers, cancelled and resumed."""
