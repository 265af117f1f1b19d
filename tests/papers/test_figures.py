import numpy as np
import pytest
from support import study_of_curves

import gpexp
from gpexp.papers.catalogue import CLAIM_STUDIES, PUBLISHED, PUBLISHED_TABLES
from gpexp.papers.claims.table import judge
from gpexp.papers.figures import curves, job
from gpexp.papers.figures.classification import ranking


def test_the_published_figure_draws_the_data_in_the_papers_line_styles():
    results = study_of_curves([0.1, 1.0])
    first, second = curves.as_published(results).axes
    assert (first.get_title(), second.get_title()) == ("(a) σ² = 0.1", "(b) σ² = 1")
    lines = {
        dash: [line.get_ydata() for line in second.lines if line.get_linestyle() == dash]
        for dash in ("-", ":", "-.")
    }
    cell = results.sel(noise_variance=1).squeeze()
    np.testing.assert_allclose(
        lines["-"], [cell.generalization_error.mean("draw"), cell.training_error.mean("draw")]
    )
    np.testing.assert_allclose(lines["-."], [cell.generalization_lower_bound])
    assert len(lines[":"]) == 4


def test_published_studies_that_a_user_has_edited_still_get_every_figure_and_table(tmp_path):
    """One size, one draw, and training inputs for which there are no approximations."""
    results = study_of_curves([1.0], draws=1, sizes=[6], training_inputs=gpexp.Uniform(0, 1))
    results.assign_attrs(gpexp_format=1, study="edited").to_netcdf(study := tmp_path / "edited.nc")
    curve_studies = [key for key in CLAIM_STUDIES if key[0] == "learning_curves"]
    for name, entry in PUBLISHED.items():
        if entry.studies[0] in curve_studies:
            assert job.make(entry, [study] * len(entry.studies)).axes, name
    for name, entry in PUBLISHED_TABLES.items():
        if entry.studies[0] in curve_studies:
            assert len(job.make(entry, [study])) == 1, name
    assert set(judge(dict.fromkeys(curve_studies, results), {}).verdict) == {"not testable", "not run"}


def test_ranks_and_the_critical_difference():
    """Demšar (2006) has a critical difference of 1.25 for four classifiers on 14 sets."""
    result = ranking(np.tile([0.3, 0.1 + 0.2, 0.1, 0.5], (14, 1)))
    assert list(result.mean_ranks) == [2.5, 2.5, 1, 4]
    assert result.critical_difference == pytest.approx(1.25, abs=0.005)
    assert result.p_value < 1e-6
