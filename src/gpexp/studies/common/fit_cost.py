"""What the classifier costs, for the kinds of study that fit it."""

from gpexp.studies.cost import MB, SECOND, Cost
from gpexp.studies.orthant.cost import NUMBA, of_estimator

SCIKIT_LEARN = Cost(0, 70 * MB, 2 * SECOND)  # to import it with pandas, and to read a data set
_MOST_KEPT = 2**15  # states of all chains
_MOST_SEARCHED = 2000  # rows


def usual_samples(n: int) -> int:
    return 2**14 if n <= 256 else 2**13 if n <= 2048 else 2**12


def models(classes: int) -> int:
    """With more than two classes, each is set against the rest."""
    return classes if classes > 2 else 1


def of_fit(method: str, n: int, samples: int) -> Cost:
    """To n rows, with a given kernel."""
    kernel = NUMBA + Cost(1e8 + 500 * n**2, 3 * n**2)
    match method:
        case "laplace":
            return kernel + Cost(n**3 + 1000 * n**2, 2 * n**2)
        case "ep" | "joe":
            return kernel + of_estimator(method, n, samples)
        case "mcmc":
            steps = Cost(3 * n**3 + 10 * samples * n * (0.5 * n + 1000), 5 * min(samples, _MOST_KEPT) * n)
            return kernel + steps + Cost(0, 2 * n**2, compiling=5 * SECOND)
        case "integ":  # in sixteen runs
            return kernel + of_estimator(method, n, samples) + Cost(8 * n**3 + 1e7 * n, samples * n)
    return kernel + of_estimator(method, n, samples) + Cost(n**2 * (2 * n + 0.3 * samples), 0.7 * samples * n)


def of_search(method: str, n: int) -> Cost:
    """For the kernel of highest evidence. It takes as long as so many fits of an approximation."""
    stand_in, fits = ("laplace", 6.5) if method == "laplace" else ("ep", 2.2)
    return Cost(0.08 * SECOND + fits * of_fit(stand_in, min(n, _MOST_SEARCHED), 0).operations, 0)


def of_predictions(method: str, n: int, samples: int, points: int) -> Cost:
    particles = samples * (method not in ("ep", "laplace", "joe"))
    return Cost(points * (0.25 * n**2 + particles * (0.2 * n + 200)), 100 * particles)
