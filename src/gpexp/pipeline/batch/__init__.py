"""Work on a batch system: cells as Slurm jobs (executor), or dask workers as jobs (jobqueue)."""
