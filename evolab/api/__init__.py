"""The public Python API: `evolab.tune`, `evolab.Tuner` and `evolab.solve`."""
