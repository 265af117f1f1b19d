# The libraries that the rules use. Rules run with the Python that runs Snakemake, so install gpexp there.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - distributed
  - jsonschema
  - matplotlib-base
  - netcdf4
  - numba
  - numpy
  - scikit-learn
  - scipy
  - threadpoolctl
  - xarray
