"""The published figures and tables. Each is made when the config has all the studies that it reads."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple


class Exhibit(NamedTuple):
    studies: tuple[tuple[str, str], ...]  # section and name
    maker: str  # named, not imported, so that planning a run does not load matplotlib
    caption: str

    @property
    def module(self) -> str:
        return f"gpexp.papers.figures.{self.maker.partition('.')[0]}"


def _entry(section: str, names: str, maker: str, caption: str) -> Exhibit:
    return Exhibit(tuple((section, name) for name in names.split()), maker, caption)


def _curves(names: str, maker: str, caption: str) -> Exhibit:
    return _entry("learning_curves", names, maker, caption)


def _orthant(name: str, maker: str, caption: str) -> Exhibit:
    return _entry("orthant", name, f"orthant.{maker}", caption)


PUBLISHED = {
    "figure1": _curves(
        "figure1",
        "curves.as_published",
        "Figure 1 of Opper & Vivarelli: both errors and the bound between them, in one dimension.",
    ),
    "figure2": _curves(
        "figure2",
        "curves.as_published",
        "Figure 2 of Opper & Vivarelli: the same in two and five dimensions.",
    ),
    "figure1_million": _curves(
        "million", "decay.far_out", "Figure 1 continued. Bands are 95% intervals of the mean."
    ),
    "bessel_million": _curves(
        "bessel_million",
        "decay.far_out",
        "Modified-Bessel kernels up to a million points. Bands are 95% intervals of the mean.",
    ),
    "bound_tightness": _curves(
        "full_grid", "bounds.tightness", "The mean errors as multiples of eq. 17, at every size."
    ),
    "bound_tightness_trends": _curves(
        "full_grid", "bounds.trends", "The same at the largest size, against noise, dimension and smoothness."
    ),
    "entropic_error": _curves(
        "full_grid", "bounds.entropic", "The cumulative entropic error and its bound, eq. 16."
    ),
    "entropic_loss": _curves(
        "figure1",
        "bounds.entropic_loss",
        "The entropic loss of each new point, and eq. 9, which approximates it.",
    ),
    "approximations": _curves(
        "full_grid",
        "approximations.ratios",
        "Proved bounds (above) and approximations (below) over the exact mean generalization error.",
    ),
    "decay": _curves(
        "full_grid", "decay.beside_laws", "The fall of the generalization error beside its asymptotic law."
    ),
    "other_inputs": _curves(
        "narrow_training wide_training autoregressive latin_hypercube",
        "bounds.side_by_side",
        "Eqs. 14 to 16 where training inputs leave the weight, or depend on each other.",
    ),
    "wrong_models": _curves(
        "smooth_on_rough overfitting",
        "wrong_models.beside_theory",
        "Smooth models on a rough truth, and the peak of overfitting, beside two approximations.",
    ),
    "pointwise_error": _entry(
        "designs", "fixed", "designs.pointwise", "The error at each point (eq. 6), for four kinds of design."
    ),
    "mse_against_samples": _orthant(
        "mse_samples",
        "mse_against_samples",
        "The MSE of log P against the samples, beside the slides' formulas.",
    ),
    "mse_against_dimension": _orthant(
        "mse_dimension",
        "mse_against_dimension",
        "The MSE of log P against the dimension, beside the slides' formulas.",
    ),
    "estimators_against_samples": _orthant(
        "estimators", "mse_against_samples", "Every estimator's MSE against its samples."
    ),
    "estimators_against_time": _orthant(
        "estimators", "mse_against_time", "Every estimator's MSE against its time."
    ),
    "estimators_coverage": _orthant(
        "estimators", "coverage_table", "How often each error bar holds the exact answer."
    ),
    "edges_coverage": _orthant(
        "edges", "coverage_table", "The same where P is nearly 1, and where the covariance is singular."
    ),
    "example_20": _orthant(
        "example_20", "example", "Every trial on a stand-in for the slides' 20-dimensional example."
    ),
    "identity_100": _orthant("identity_100", "example", "Every trial on 100 independent variables."),
    "critical_differences": _entry(
        "classification",
        "comparison",
        "classification.critical_differences",
        "Mean ranks of the classifiers. Those joined by a bar do not differ significantly.",
    ),
}
PUBLISHED_TABLES = {
    "approximations": _curves(
        "full_grid",
        "approximations.ratio_table",
        "Each bound and approximation over the exact mean, in every cell of the grid.",
    ),
    "decay": _curves(
        "full_grid", "decay.rates", "Fitted exponents of n, with 95% margins, beside the law's."
    ),
    "decay_million": _curves(
        "million", "decay.rates", "Fitted exponents of n at the end of Figure 1 continued."
    ),
    "decay_bessel": _curves(
        "bessel_million", "decay.rates", "Fitted exponents of n for modified-Bessel kernels, at the end."
    ),
    "ranks": _entry(
        "classification", "comparison", "classification.rank_table", "Mean ranks, and the tests behind them."
    ),
    "kuss_rasmussen": _entry(
        "classification",
        "kuss_rasmussen",
        "classification.beside_kuss_rasmussen",
        "Our scores beside Table 1 of Kuss & Rasmussen (2005).",
    ),
}


# Those on which the claims of the two sources are judged.
CLAIM_STUDIES = (
    *(("learning_curves", name) for name in ("figure1", "figure2", "full_grid", "million", "bessel_million")),
    *PUBLISHED["other_inputs"].studies,
    ("designs", "fixed"),
    *(("orthant", name) for name in ("mse_samples", "mse_dimension", "example_20", "identity_100")),
    ("ground_truth", "markov_probit"),
    ("classification", "comparison"),
)


def outputs(
    chosen: Mapping[tuple[str, str], Mapping[str, Any]], present: Collection[tuple[str, str]]
) -> Iterator[str]:
    """The files that follow from the chosen studies' settings, in a config that has those `present`."""

    def due(exhibits: Mapping[str, Exhibit]) -> Iterator[str]:
        for name, exhibit in exhibits.items():
            if exhibit.studies[0] in chosen and all(key in present for key in exhibit.studies):
                yield name

    yield from (f"results/figures/{name}.{suffix}" for name in due(PUBLISHED) for suffix in ("png", "pdf"))
    yield from (f"results/tables/{name}.csv" for name in due(PUBLISHED_TABLES))
    if any("series" in settings.get("estimator", ()) for settings in chosen.values()):
        yield from ("results/tables/series.csv", "results/series/series.json")
    if {*chosen} & {*CLAIM_STUDIES}:
        yield from ("results/tables/claims.csv", "results/report/claims.html")
