"""Table → file."""

from pathlib import Path

import pandas as pd

from gpexp.io.atomic import replacing


def save_table(table: pd.DataFrame, path: Path, digits: int = 6) -> None:
    with replacing(path) as temporary:
        table.to_csv(temporary, index=False, float_format=f"%.{digits}g")
