"""The Parameter-less Evolutionary Portfolio (Pereira and Lobo): member algorithms that share one run in time slices."""
