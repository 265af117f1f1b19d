"""The pipeline: config → cells → dask tasks → netCDF."""
