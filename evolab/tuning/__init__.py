"""Parameter tuners, independent of the target algorithm and of where its runs execute."""
