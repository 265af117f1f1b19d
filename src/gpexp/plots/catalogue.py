"""The published figures and tables. Each is made when the config has a study of the name that it reads."""

from typing import NamedTuple


class Entry(NamedTuple):
    study: tuple[str, str]
    maker: str  # named, not imported, so that planning a run does not load matplotlib


PUBLISHED = {
    "figure1": Entry(("learning_curves", "figure1"), "curves.as_published"),
    "figure2": Entry(("learning_curves", "figure2"), "curves.as_published"),
    "bound_tightness": Entry(("learning_curves", "full_grid"), "bounds.tightness"),
    "bound_tightness_trends": Entry(("learning_curves", "full_grid"), "bounds.trends"),
    "entropic_error": Entry(("learning_curves", "full_grid"), "bounds.entropic"),
    "mse_against_samples": Entry(("orthant", "mse_samples"), "orthant.mse_against_samples"),
    "mse_against_dimension": Entry(("orthant", "mse_dimension"), "orthant.mse_against_dimension"),
    "estimators_against_samples": Entry(("orthant", "estimators"), "orthant.mse_against_samples"),
    "estimators_against_time": Entry(("orthant", "estimators"), "orthant.mse_against_time"),
    "estimators_coverage": Entry(("orthant", "estimators"), "orthant.coverage_table"),
    "example_20": Entry(("orthant", "example_20"), "orthant.example"),
    "identity_100": Entry(("orthant", "identity_100"), "orthant.example"),
    "critical_differences": Entry(("classification", "comparison"), "classification.critical_differences"),
}
PUBLISHED_TABLES = {
    "ranks": Entry(("classification", "comparison"), "classification.rank_table"),
    "kuss_rasmussen": Entry(("classification", "kuss_rasmussen"), "classification.beside_kuss_rasmussen"),
}
