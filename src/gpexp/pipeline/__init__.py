"""Config → cells → dask tasks → netCDF, for any kind of study."""
