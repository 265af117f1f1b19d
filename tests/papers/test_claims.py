"""Each kind of test must be able to say no: results are tampered with, and the verdict must follow."""

import numpy as np
import pytest
import xarray as xr
from support import ROOT, study_of_curves

import gpexp
from gpexp.papers.catalogue import CLAIM_STUDIES
from gpexp.papers.claims import table
from gpexp.papers.figures import decay
from gpexp.pipeline.config import loading


def row(start, section, **studies):
    judged = table.judge({(section, name): results for name, results in studies.items()}, {})
    return judged[judged.claim.str.startswith(start)].iloc[0]


@pytest.fixture(scope="module")
def curves():
    return study_of_curves([0.1, 1.0], n=60, draws=40)


def test_the_catalogue_lists_the_studies_that_claims_read():
    assert {study for claims in table.SOURCES.values() for c in claims for study in c.studies} == {
        *CLAIM_STUDIES
    }


def test_a_claim_whose_study_has_not_been_run_says_how_to_run_it():
    studies = loading.load([ROOT / "config/config.yaml"]).studies
    targets = {f"{study.section}/{study.name}": study.target for study in studies}
    judged = table.judge({}, targets).set_index("claim")
    assert list(judged.verdict) == ["not run" if names else "not testable" for names in judged.studies]
    assert judged.remark["The errors fall as log(n)/n."].startswith("run `gpexp run million`: about")
    assert judged.remark["INTEG is consistent."].startswith("run `gpexp run`: about 10 minutes")
    html = table.as_html(judged.reset_index())
    assert html.count("<tr>") == len(judged) + 2
    assert "<code>gpexp run comparison</code>" in html

    # A config without them is sent to the published one, and to the targets that they have there.
    absent = table.judge({}, {}).set_index("claim")
    for claim, remark in judged.remark[judged.verdict == "not run"].items():
        assert absent.remark[claim].endswith(f"from the published config, then {remark}")

    moved = table.judge({}, targets | {"orthant/mse_samples": "slow"}).set_index("claim")
    assert "`gpexp run slow all`" in moved.remark["INTEG works all the time."]


def test_a_bound_that_fails_is_seen(curves):
    assert row("The bound lies between", "learning_curves", full_grid=curves).verdict == "holds"
    for name, factor in (("generalization_lower_bound", 1.5), ("training_upper_bound", 0.6)):
        wrong = curves.assign({name: factor * curves[name]})
        assert row("The bound lies between", "learning_curves", full_grid=wrong).verdict == "does not hold"


def test_an_ordering_holds_fails_or_cannot_be_told(curves):
    claim = "The bound is tighter at higher noise", "learning_curves"
    found = row(*claim, figure1=curves)
    last = (curves.generalization_error / curves.generalization_lower_bound).sel(n=60).squeeze()
    change = (last[1] - last[0]).values
    assert found.verdict == "holds"
    assert (found.value, found.margin) == pytest.approx(
        (change.mean(), 2.0227 * change.std(ddof=1) / 40**0.5), 1e-4
    )
    assert row(*claim, figure1=curves.isel(noise_variance=[1, 0])).verdict == "does not hold"
    assert row(*claim, figure1=curves.isel(noise_variance=[0])).verdict == "not testable"
    assert row(*claim, figure1=curves.isel(draw=[0])).verdict == "not testable"


@pytest.mark.parametrize(("power", "verdict"), [(1, "holds"), (0.8, "does not hold")])
def test_the_limit_and_the_rate(curves, power, verdict):
    """Errors of a known form: log(n)/n, and a gap that falls as a power."""
    far = curves.isel(n=slice(0, 13)).assign_coords(n=np.geomspace(1e3, 1e6, 13).astype(int))
    bound = np.log(far.n) / far.n + 0 * far.generalization_lower_bound
    wobble = xr.DataArray(np.random.default_rng(0).uniform(0.9, 1.1, (40, 13)), dims=("draw", "n"))
    error = bound + 3 * wobble / far.n**power + 0 * far.generalization_error
    far = far.assign(
        generalization_lower_bound=bound, generalization_error=error, training_error=0 * error + far.n**-0.7
    )
    assert decay.rates(far).training_rate[0] == pytest.approx(-0.7)
    for claim in ("The bound becomes exact", "The errors fall as"):
        assert row(claim, "learning_curves", million=far).verdict == verdict


@pytest.mark.parametrize(
    ("size", "power", "verdict"), [(3, 0.4, "holds"), (3, 0.2, "does not hold"), (0.01, 0, "does not hold")]
)
def test_a_bound_becomes_tight_if_the_excess_falls_and_ends_small(curves, size, power, verdict):
    far = curves.isel(n=slice(0, 4)).assign_coords(n=[10**3, 10**4, 10**5, 10**6])
    excess = size * (1 + far.draw / 400) / far.n**power + 0 * far.generalization_error
    far = far.assign(generalization_error=far.generalization_lower_bound * (1 + excess))
    assert row("It does so for modified", "learning_curves", bessel_million=far).verdict == verdict


def test_the_formula_for_the_mse_and_the_failures():
    trials = gpexp.open_results(ROOT / "tests/data/format1/orthant.nc").sel(
        problem=["identity"], dimension=[3]
    )
    assert row("INTEG's MSE is", "orthant", mse_dimension=trials).verdict == "holds"
    wrong = trials.assign(predicted_mse=trials.predicted_mse / 10)
    assert row("INTEG's MSE is", "orthant", mse_dimension=wrong).verdict == "does not hold"

    assert row("INTEG works all", "orthant", mse_dimension=trials, mse_samples=trials).verdict == "holds"
    failing = trials.assign(
        status=trials.status.where(trials.trial > 1, "failed"), failure_rate=trials.failure_rate + 0.1
    )
    found = row("INTEG works all", "orthant", mse_dimension=trials, mse_samples=failing)
    assert (found.verdict, found.value) == ("does not hold", 0.1)
