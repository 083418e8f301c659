"""Remote execution of runs, on a Dask cluster or on any `concurrent.futures.Executor`."""
