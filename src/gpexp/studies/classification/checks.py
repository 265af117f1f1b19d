"""What the schema cannot see of a cross-validation study."""

from typing import Any

from gpexp.studies.common.dataset_axis import check_datasets, with_examples, with_own_file
from gpexp.studies.kind import deferred

GPS = ("gp", "gp_ep", "gp_laplace", "gp_joe")

_check_data = deferred("gpexp.studies.classification.subsets", "check_data")


def check(settings: dict[str, Any]) -> None:
    check_datasets(settings)
    if "sizes" not in settings:
        return
    from gpexp.orthant.box import MOST_VARIABLES  # few configs need it, and it loads scipy

    gps = [name for name in settings["classifier"] if name in GPS]
    if gps and (largest := max(settings["sizes"])) > MOST_VARIABLES:
        raise ValueError(f"sizes has {largest:,}, and the limit for {gps[0]} is {MOST_VARIABLES:,} rows")
    for name in settings["dataset"]:
        _check_data(settings, with_examples(with_own_file({**settings, "dataset": name})))
