"""Optimisation problems over bit strings. `registry` looks one up by name."""
