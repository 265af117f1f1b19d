# The dependencies of pyproject.toml. Rules run with the Python that runs Snakemake, so install gpexp there.
channels:
  - conda-forge
  - bioconda  # Snakemake
dependencies:
  - python >=3.11
  - beautifulsoup4 >=4.13.1
  - clevercsv >=0.8
  - cryptography >=43
  - dask-core >=2025.1
  - distributed >=2025.1
  - joblib >=1.4
  - jsonschema >=4.20
  - llvmlite >=0.44
  - matplotlib-base >=3.10.7
  - netcdf4 >=1.7.2
  - numba >=0.61
  - numpy >=2.0.2
  - packaging >=24.2
  - pandas >=3.1
  - psutil >=6
  - python-calamine >=0.3
  - python-dateutil >=2.9.0
  - pyyaml >=6
  - scikit-learn >=1.8
  - scipy >=1.16
  - snakemake >=9.20,<10
  - threadpoolctl >=3.5
  - tqdm >=4.66
  - xarray >=2026.4
