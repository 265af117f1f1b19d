"""For each public function, one trial: draw a problem, and hold the answer to what the manual promises."""

import warnings
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
from regression.hunt import other_kernels, truth
from regression.hunt.cases import draw_case
from regression.hunt.waves import draw_function, draw_waves
from scipy import optimize, stats

import gpexp
from gpexp.regression.errors import routes

EPSILON = np.finfo(float).eps
SLACK = 3  # a stated error is an estimate, and the true one may be this many times larger


class FaultError(AssertionError):
    """A wrong answer."""


def near(what, found, expected, allowed):
    found = np.asarray(found, dtype=float)
    if not np.all(np.abs(found - expected) <= allowed):
        raise FaultError(f"{what} is {found}, and should be {expected} within {allowed}")


def at_most(what, smaller, larger):
    if not np.all(np.asarray(smaller) <= np.asarray(larger)):
        raise FaultError(f"{what}: {np.asarray(smaller)} exceeds {np.asarray(larger)}")


def rounding(case, n):
    """The relative error that rounding K to double precision may cause, whatever the method."""
    return 1e-12 + 50 * EPSILON * n / case.noise


def roughness(case, X):
    """What moving the points by one rounding error does to K: below ν = ½ its slope near 0 has no bound."""
    if case.family != "matern" or case.order >= 0.5:
        return 0.0
    scaled = (X - case.centre) / case.scales
    distances = np.linalg.norm((X[:, None] - X) / case.scales, axis=2)
    closest = distances[distances > 0].min(initial=1)
    drop = closest ** (2 * case.order)
    return 4 * EPSILON * np.abs(scaled).max() * drop / closest * (1 + 1 / (case.noise + drop))


def kernels(case):
    X, Y = case.design(5), case.design(4)
    found = case.kernel(form=0)(case.named(X), case.named(Y)) / case.variance
    expected = truth.gram(case, X, Y).astype(float)
    near("the kernel", found, expected, 1e-12 * expected + 1e-25)


def pointwise_error(case):
    X, at = np.split(case.design(14), [n := int(case.rng.integers(1, 11))])
    size = int(case.rng.integers(1, n + 1))
    found = gpexp.pointwise_error(
        case.kernel(), case.named(X), case.named(at), noise_variance=case.noise * case.variance
    )
    expected = truth.Dense(case, X[:size]).variances(at)
    near(
        "the error", found.pointwise_error.sel(n=size) / case.variance, expected, rounding(case, n) * expected
    )


def _promised(case):
    """The relative accuracy of the generalization error, from the Notes of bayes_errors."""
    if case.family == "rbf" or case.law == "points":
        return 1e-8 if case.noise >= 0.01 else 1e-4 if case.noise >= 1e-8 else 3e-3
    return 1e-5 if case.dimension == 1 else 5e-3


def _check_errors(case, X, found):
    dense, relative = truth.Dense(case, X), rounding(case, len(X)) + roughness(case, X)
    near(
        "the training error", found.training_error / case.variance, dense.training, relative * dense.training
    )
    near("the entropic error", found.entropic_error, dense.entropic, relative * dense.entropic)
    loss = dense.last_step / case.noise
    near("the loss", found.entropic_loss, np.log1p(loss) / 2, relative * np.log1p(loss))
    near("its approximation", found.entropic_loss_approximation, loss / 2, relative * loss)
    (expected, doubt), value = dense.generalization(), found.generalization_error / case.variance
    near("the generalization error", value, expected, _promised(case) * expected + doubt)
    # A mean far from 0 is itself rounded, by some 1e-11 of the law's width.
    stated = SLACK * found.integration_error.item() / case.variance + 1e-9 * expected * case.centre.any()
    near("the generalization error, by its stated error,", value, expected, stated + doubt + 1e-13 * expected)


def bayes_errors(case):
    X = case.design(int(case.rng.integers(1, 13)))
    size = int(case.rng.integers(1, len(X) + 1))
    _check_errors(case, X[:size], gpexp.bayes_errors(X=case.named(X), **case.model()).sel(n=size))


def any_kernel(case):
    (kernel, formula), X = other_kernels.draw_kernel(case), case.design(int(case.rng.integers(1, 9)))
    expected = other_kernels.gram(formula, X, X).astype(float)
    priors = expected.diagonal()
    near("the kernel", kernel(case.named(X)), expected, 1e-11 * np.sqrt(np.outer(priors, priors)))
    places = np.vstack([X, case.rows, case.centre + 3 * case.root, case.centre - 3 * case.root])
    largest = formula(places, places, np).max()
    if case.law == "points" and not formula(case.rows, case.rows, np).any():
        return
    noise = case.noise * largest
    model = {"noise_variance": noise, "inputs": case.inputs(), "sizes": len(X)}
    found, dense = gpexp.bayes_errors(kernel, case.named(X), **model), other_kernels.Dense(formula, X, noise)
    relative, training = 10 * rounding(case, len(X)), dense.variances(X).mean()
    near("the training error", found.training_error, training, relative * training + 1e-40 * largest)
    near("the entropic error", found.entropic_error, dense.entropic, relative * dense.entropic + 1e-30)
    expected, doubt = dense.generalization(case)
    doubt += (relative + 1e-9) * expected
    stated = SLACK * found.integration_error.item()
    near("the generalization error", found.generalization_error, expected, stated + doubt)
    if case.law == "points":
        bounds = gpexp.design_bounds(kernel, case.named(X), **model)
        slack = doubt + SLACK * bounds.discretization_error
        at_most("eq. 12", bounds.design_generalization_lower_bound, expected + slack)
        at_most("eq. 11", training, bounds.design_training_upper_bound * (1 + relative) + slack)


def many_repeats(case):
    """A point measured r times is that point with an r-th of the noise. Many rows take other routes."""
    X, repeats = case.design(int(case.rng.integers(2, 6))), int(case.rng.integers(300, 600))
    if case.family != "rbf":
        repeats //= 10
    many, n = replace(case, noise=case.noise * repeats), len(X) * repeats
    rows = case.named(case.rng.permutation(X.repeat(repeats, axis=0)))
    found, dense = gpexp.bayes_errors(X=rows, sizes=n, **many.model()).squeeze(), truth.Dense(case, X)
    relative = 1e-8 + rounding(case, n)
    near(
        "the training error", found.training_error / case.variance, dense.training, relative * dense.training
    )
    near("the entropic error", found.entropic_error, dense.entropic, relative * dense.entropic)
    expected, doubt = dense.generalization()
    allowed = max(_promised(many), 6e-14 * n / many.noise) * expected + doubt
    near("the generalization error", found.generalization_error / case.variance, expected, allowed)


def state_space(case):
    """Whole orders on a line, on designs small enough for mpmath."""
    case = replace(case, order=int(case.rng.integers(6)) + 0.5)
    X = case.design(int(case.rng.integers(1, 13)))
    with mock.patch.object(routes, "state_space_cost", return_value=(1, 1)):
        found = gpexp.bayes_errors(X=case.named(X), sizes=len(X), **case.model())
    _check_errors(case, X, found.squeeze())


def learning_curve(case):
    """Each draw has the errors of the design that its seed stands for."""
    case, rng = replace(case, is_named=False), case.rng
    marginal = [gpexp.Uniform(*np.sort(case.design(1) + np.outer([-1, 1], case.scales), axis=0)), None]
    marginal = marginal[rng.integers(2) if case.law != "points" else 0]
    sampling = [
        gpexp.Autoregressive(rng.uniform(-1, 1), marginal=marginal),
        gpexp.LatinHypercube(marginal=marginal),
    ]
    sampling, n, seed = sampling[rng.integers(2)], int(rng.integers(1, 9)), int(rng.integers(1000))
    curve = gpexp.learning_curve(n=8, draws=2, seed=seed, training_inputs=sampling, **case.model())
    scores = sampling.normal_scores(n, seed=seed, dimension=case.dimension, draw=1)
    _check_errors(case, (marginal or case.inputs()).transform(scores), curve.sel(draw=1, n=n))


def _another_truth(case):
    """As gpexp takes it, and as `truth.wrong_model` does."""
    rng, size = case.rng, case.variance * 10 ** case.rng.uniform(-2, 2)
    noise = size * rng.choice([0, 1e-3, 1])
    if rng.random() < 0.5:
        scales = case.scales * 10 ** rng.uniform(-1, 1)
        other = replace(
            case, family="matern", order=rng.choice([0.5, 2.5]), rate=1, scales=scales, variance=size
        )
        return {"true_kernel": other.kernel(), "true_noise_variance": noise}, {"noise": noise, "other": other}
    widths = np.abs(case.root).max(axis=0)

    def function(X):
        return size**0.5 * np.sin(1 + np.sum((X - case.centre) / widths, axis=1))

    return {"true_function": function, "true_noise_variance": noise}, {"noise": noise, "function": function}


def wrong_model(case):
    case = replace(case, is_named=False)
    X, (given, known) = case.design(int(case.rng.integers(1, 11))), _another_truth(case)
    size = int(case.rng.integers(1, len(X) + 1))
    found = gpexp.bayes_errors(X=X, **case.model(), **given).sel(n=size)
    errors = truth.wrong_model(case, X[:size], np.vstack([X[:size], case.rows]), **known)
    training, generalization = errors[:size].mean(), errors[size:].mean()
    stated = SLACK * found.integration_error.item()
    near("the generalization error", found.generalization_error, generalization, stated)
    near("the training error", found.training_error, training, stated + rounding(case, size) * training)


def held_out_error(case):
    rows = case.design(9)
    values, n = case.rng.normal(size=9) * case.variance**0.5, int(case.rng.integers(1, 9))
    model = case.model() | {"inputs": case.named(rows), "true_function": values, "true_noise_variance": 0}
    found = gpexp.bayes_errors(X=case.named(rows[:n]), **model).sel(n=n)
    errors = truth.wrong_model(case, rows[:n], rows, 0, function=lambda X: values[: len(X)])
    near(
        "the held-out error",
        found.held_out_error,
        errors[n:].mean(),
        9 * SLACK * found.integration_error.item(),
    )


def wrong_model_approximations(case):
    case, n = replace(case, is_named=False, noise=max(case.noise, 1e-4)), int(10 ** case.rng.uniform(0, 3))
    given, known = _another_truth(case)
    found = gpexp.error_approximations(sizes=n, **case.model(), **given).squeeze()
    for name, expected in truth.wrong_model_approximations(case, n, **known).items():
        near(name, found[f"{name}_approximation"], expected, 2e-3 * expected)


def design_bounds(case):
    X = case.design(int(case.rng.integers(1, 11)))
    found = gpexp.design_bounds(X=case.named(X), sizes=len(X), **case.model()).squeeze()
    dense, loose = truth.Dense(case, X), 1 + 1e-9 + rounding(case, len(X))
    expected, doubt = dense.generalization()
    stated = SLACK * found.discretization_error.item() / case.variance
    for name, sign, value, allowed in (
        ("training_upper", 1, dense.training * case.variance, 0),
        ("generalization_lower", -1, expected * case.variance, (doubt + stated) * case.variance),
        ("entropic_upper", 1, dense.entropic, 0),
    ):
        design, region = (found[f"{prefix}_{name}_bound"].item() for prefix in ("design", "region"))
        at_most(f"design_{name}_bound", sign * value, sign * design * loose**sign + allowed)
        at_most(f"region_{name}_bound", sign * design, sign * region * loose**sign)
    if case.law == "points":
        eigenvalues, loads = truth.eigenpairs(case)
        expected = eigenvalues @ (1 / (1 + loads(X).sum(axis=0) / case.noise))
        value = found.design_generalization_lower_bound / case.variance
        near("eq. 12", value, expected, (loose - 1) * expected + stated + 1e-14)


def _eigenvalues(case):
    """Fine and coarse ones, where a dense solve can find them."""
    if case.law == "points":
        return [truth.eigenpairs(case)[0]] * 2
    return [truth.line_eigenvalues(case, panels) for panels in (64, 32)] if case.dimension == 1 else []


def _eq_17(eigenvalues, t):
    return np.sum(eigenvalues / (1 + t * eigenvalues))


def error_bounds(case):
    n = int(10 ** case.rng.uniform(0.4, 5))
    found = gpexp.error_bounds(sizes=[0, 1, n], **case.model())
    lower, upper = (
        found[f"generalization_{side}_bound"].values / case.variance for side in ("lower", "upper")
    )
    stated = SLACK * found.discretization_error.values / case.variance
    near("the bounds without data", [lower[0], upper[0]], 1, stated[0] + 1e-9)
    # The upper bound is exact at n = 1.
    expected, doubt = truth.mean_after_one_point(case)
    is_exact = case.family == "rbf" or case.law == "points"
    near("the upper bound", upper[1], expected, doubt + (1e-8 if is_exact else 0.02) * expected + 1e-13)
    at_most("the lower bound at 1", lower[1], expected * (1 + 1e-9) + doubt + stated[1])
    at_most("the bounds' order", lower, upper * (1 + 1e-9) + stated)
    t, spectra = n / case.noise, _eigenvalues(case)
    if spectra and (case.law == "points" or t * _eq_17(spectra[0], t) < 40):  # so few modes are resolved
        expected, coarse = (_eq_17(each, t) for each in spectra)
        allowed = stated[2] + 2 * abs(expected - coarse) + 1e-9 * expected + 1e-14 * (case.law != "points")
        near("eq. 17", lower[2], expected, allowed)
        expected, coarse = (np.log1p(t * each).sum() / 2 for each in spectra)
        allowed = (1e-8 if is_exact else 0.01) * expected + 2 * abs(expected - coarse) + 1e-13 * t
        near("eq. 16", found.entropic_upper_bound[2], expected, allowed)


def shifted_bounds(case):
    """Where training sets come from one point, the mean errors are those of that point, repeated."""
    point, n = case.design(1), int(10 ** case.rng.uniform(0, 4))
    found = gpexp.error_bounds(sizes=n, training_inputs=case.named(point), **case.model()).squeeze()
    dense, loose = truth.Dense(replace(case, noise=case.noise / n), point), 1 + 1e-9
    expected, doubt = dense.generalization()
    stated = SLACK * found.discretization_error.item() / case.variance
    at_most("eq. 14", dense.training, loose * found.training_upper_bound / case.variance + 1e-14)
    at_most(
        "eq. 15", found.generalization_lower_bound / case.variance, loose * expected + doubt + stated + 1e-14
    )
    at_most("eq. 16", dense.entropic, loose * found.entropic_upper_bound + 1e-13 * n / case.noise)


def error_approximations(case):
    n = int(10 ** case.rng.uniform(0, 5))
    found = gpexp.error_approximations(sizes=n, **case.model()).squeeze() / case.variance
    eigenvalues = truth.eigenpairs(case)[0]
    for name, size in (
        ("lower", lambda t: t * (case.noise + _eq_17(eigenvalues, t))),
        ("upper", lambda t: t * case.noise + np.log1p(t * eigenvalues).sum()),
    ):
        t = np.exp(optimize.brentq(lambda log_t, size=size: size(np.exp(log_t)) - n, -30, 60))
        expected = _eq_17(eigenvalues, t)
        near(name, found[f"{name}_continuous_approximation"], expected, 1e-4 * expected + 1e-14)


def sample_size(case):
    n = int(10 ** case.rng.uniform(0.3, 2))
    target = np.sqrt(np.prod([truth.mean_over_all_designs(case, size) for size in (n - 1, n)]))
    answer = gpexp.sample_size(target_error=target * case.variance, seed=n, **case.model())
    at_most("at_least", answer.at_least, n)
    if "uncertain" not in answer.message:
        # Three times a 95% interval, and one point for its rounding up.
        near("the estimate", answer.estimate, n, 1 + 1.5 * np.ptp(answer.interval))
    if case.family != "quadratic" and case.noise > 0.1:  # with less, rare designs carry the mean
        expected = truth.mean_over_all_designs(case, answer.risk_size, "matern", 1.5)
        near("error_if", answer.error_if["bessel2"] / case.variance, expected, 0.5 * expected)


def sample_size_from_pilot(case):
    rng, n = case.rng, int(case.rng.integers(5, 10))
    X = case.centre + rng.normal(size=(n, case.dimension)) @ case.root
    X[-1] = X[rng.integers(n)]
    y = np.sin(np.sum((X - case.centre) / case.scales, axis=1)) + rng.normal(size=n) * rng.choice([0.1, 1])
    y = (y + rng.choice([0, 1e4])) * case.variance**0.5
    name, nu = [("matern1/2", 0.5), ("bessel2", 1.5), ("rbf", np.inf)][rng.integers(3)]
    rows, given = case.named(X), pd.Series(y).sample(frac=1, random_state=rng) if case.is_named else y
    plan = gpexp.sample_size_from_pilot(rows, given, 0.2 * y.var(), inputs=case.inputs(), kernels=name)
    expected, error = truth.pilot_evidence(nu, X, y, rng)
    near("the log evidence", plan.log_evidence, expected, 0.6 + 5 * error)
    at_most("the interval", [plan.interval_low, plan.estimate], [plan.estimate, plan.interval_high])


def periodic_errors(case):
    waves, noise = draw_waves(case.rng, case.dimension), 10 ** case.rng.uniform(-3, 0)
    X = waves.design(int(case.rng.integers(1, 12)), case.rng)
    found = gpexp.bayes_errors(X=X, noise_variance=noise, **waves.model()).isel(n=-1)
    expected, stated = waves.error(X, noise), SLACK * found.integration_error.item()
    near("the generalization error", found.generalization_error, expected, stated + 1e-6 * expected)


def periodic_spectrum(case):
    waves, sizes = draw_waves(case.rng, case.dimension), np.array([1, 30, 1000])
    model, eigenvalues = waves.model() | {"dimension": case.dimension}, waves.eigenvalues()
    found = gpexp.spectrum(**model)
    found = found.isel(level=np.searchsorted(found.multiplicity.cumsum(), np.arange(5) + 0.5))
    near("the eigenvalues", found.eigenvalue, eigenvalues[:5], found.eigenvalue_error.values)
    near("the eigenvalues, at any rate,", found.eigenvalue, eigenvalues[:5], 0.03 * eigenvalues[:5])
    found = gpexp.error_bounds(sizes=sizes, noise_variance=0.1, **model)
    expected = [_eq_17(eigenvalues, n / 0.1) for n in sizes]
    near("eq. 17", found.generalization_lower_bound, expected, found.discretization_error.values)


def periodic_design(case):
    """Each chosen point is nearly the best, and the design's bound holds."""
    waves = draw_waves(case.rng)
    sites, model = waves.centre + waves.period * np.arange(12)[:, None] / 12, waves.model()
    plan = gpexp.next_points(n=4, candidates=sites, noise_variance=0.1, draws=2, **model)
    X, before = plan.location.values, waves.powers.sum()
    for n, found in enumerate(plan.generalization_error.values):
        best = min(waves.error(np.vstack([X[:n], site]), 0.1) for site in sites)
        expected = waves.error(X[: n + 1], 0.1)
        near("the error", found, expected, 5e-3 * expected)
        at_most("the gain that is missed", expected - best, 0.05 * (before - best))
        before = expected
    bounds = gpexp.design_bounds(X=X, noise_variance=0.1, sizes=4, **model)
    at_most("eq. 12", bounds.design_generalization_lower_bound, before + bounds.discretization_error)


def fine_detail(case):
    waves = draw_waves(case.rng)
    X, (function, *means) = (
        waves.design(int(case.rng.integers(1, 9)), case.rng),
        draw_function(waves, case.rng),
    )
    model = waves.model() | {"noise_variance": 0.1, "true_noise_variance": 0}
    found = gpexp.bayes_errors(X=X, true_function=function, **model).isel(n=-1)
    expected, stated = waves.error_of(X, 0.1, function, *means), SLACK * found.integration_error.item()
    near("the generalization error", found.generalization_error, expected, stated + 1e-6 * expected)


def own_law(case):
    """The case's law in a form of which gpexp can only draw."""
    case = replace(case, is_named=False, noise=max(case.noise, 1e-3))

    def sampler(n, dimension, rng):
        z = rng.normal(size=(n, dimension)) if case.law == "normal" else rng.uniform(-1, 1, (n, dimension))
        return (
            case.rows[rng.integers(len(case.rows), size=n)]
            if case.law == "points"
            else case.centre + z @ case.root
        )

    low, high = case.limits
    inputs = (
        stats.beta(1, 1, low, high - low) if case.law == "uniform" and case.rng.random() < 0.5 else sampler
    )
    X = case.design(int(case.rng.integers(1, 9)))
    found = gpexp.bayes_errors(X=X, **case.model() | {"inputs": inputs}).isel(n=-1) / case.variance
    expected, doubt = truth.Dense(case, X).generalization()
    # The last term is for dips so narrow that no draw falls in them.
    allowed = SLACK * found.integration_error.item() + doubt + 5e-4 * expected
    near("the generalization error", found.generalization_error, expected, allowed)


def undrawn_rows(case):
    rows, n = case.design(9), int(case.rng.integers(1, 7))
    rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    drawn = case.rng.integers(len(rows), size=n)
    X, left = np.vstack([case.design(1) + case.scales, rows[drawn]]), np.delete(rows, drawn, axis=0)
    found = gpexp.bayes_errors(X=case.named(X), **case.model() | {"inputs": case.named(rows)}).isel(n=-1)
    if not len(left):
        return near("whether it is NaN", np.isnan(found.held_out_error), 1, 0)
    expected = truth.Dense(case, X).variances(left).mean()
    stated = 9 * SLACK * found.integration_error.item() / case.variance
    allowed = stated + 9 * (rounding(case, n + 1) + roughness(case, np.vstack([X, rows]))) * expected
    near("the held-out error", found.held_out_error / case.variance, expected, allowed)


# Each trial, and what its truth asks of the problem.
TRIALS = {
    trial.__name__: (trial, demands)
    for trial, demands in [
        (kernels, {}),
        (pointwise_error, {}),
        (bayes_errors, {}),
        (any_kernel, {"dimensions": (1, 1, 2, 3)}),
        (many_repeats, {"dimensions": (1, 1, 2, 3)}),
        (state_space, {"family": "matern", "dimensions": (1,)}),
        (learning_curve, {"dimensions": (1, 2, 3)}),
        (wrong_model, {"law": "points"}),
        (held_out_error, {"law": "points"}),
        (wrong_model_approximations, {"law": "points"}),
        (design_bounds, {}),
        (error_bounds, {}),
        (shifted_bounds, {}),
        (error_approximations, {"law": "points"}),
        (sample_size, {"law": "points", "most_rows": 3}),
        (sample_size_from_pilot, {"law": "uniform", "dimensions": (1, 2)}),
        (periodic_errors, {"dimensions": (1, 1, 2)}),
        (periodic_spectrum, {"dimensions": (1, 1, 1, 2)}),
        (periodic_design, {}),
        (fine_detail, {}),
        (own_law, {"dimensions": (1, 2, 3)}),
        (undrawn_rows, {"law": "points"}),
    ]
}


def run(name, seed, index, **fixed):
    """Whether the answer was judged: one that comes with a warning is not. A wrong one raises FaultError."""
    trial, demands = TRIALS[name]
    case = draw_case(np.random.default_rng([seed, index, *name.encode()]), **demands | fixed)
    with warnings.catch_warnings():
        warnings.simplefilter("error", gpexp.AccuracyWarning)
        warnings.filterwarnings("error", category=RuntimeWarning, module="gpexp")
        try:
            trial(case)
        except gpexp.AccuracyWarning:
            return False
        except Exception as error:
            error.add_note(
                f"{case.family} {case.order:.3g}, {case.law}, D = {case.dimension}, σ² = {case.noise:.1e}"
            )
            raise
    return True
