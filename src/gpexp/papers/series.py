"""Training the series estimator, as a pipeline job."""

import json
from pathlib import Path

import pandas as pd

from gpexp.io.atomic import replacing
from gpexp.orthant.baselines import series_training
from gpexp.plots.tables import save_table


def train_series(coefficients_file: str, table: str) -> None:
    """The first file is what the package ships as orthant/baselines/series.json."""
    coefficients = series_training.train()
    with replacing(Path(coefficients_file)) as temporary:
        rounded = [float(f"{value:.9g}") for value in coefficients]
        temporary.write_text(json.dumps({"coefficients": rounded}, indent=1) + "\n")
    save_table(pd.DataFrame(series_training.judge(coefficients)), Path(table), digits=2)
