"""Optimisation algorithms: the tunable genetic algorithm and the portfolio members."""
