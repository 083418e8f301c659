"""Building blocks of the Numba kernels: compilation, packed bits and random numbers."""
