"""Resumable jobs of independent tasks, run in threads, in processes or on a Dask cluster."""
