"""Training the series estimator, as a pipeline job."""

import json
from pathlib import Path

import pandas as pd

from gpexp.io.atomic import replacing
from gpexp.orthant.estimators import series_training


def train_series(coefficients_file: str, table: str) -> None:
    """The first file is what the package ships as orthant/estimators/series.json."""
    coefficients = series_training.train()
    with replacing(Path(coefficients_file)) as temporary:
        rounded = [float(f"{value:.9g}") for value in coefficients]
        temporary.write_text(json.dumps({"coefficients": rounded}, indent=1) + "\n")
    with replacing(Path(table)) as temporary:
        pd.DataFrame(series_training.judge(coefficients)).to_csv(temporary, index=False, float_format="%.2g")
