"""Factor models: time and error on large ones, and a hunt for dishonest error bars.

python benchmarks/factors.py [--hunt PROBLEMS] [--seed 0] [--largest 500]

The timings take about a minute of processor time, and the hunt 0.1 s a problem.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from timing import matrix_product_seconds

import gpexp
from gpexp import Factors

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from box_hunt import factor_models
from box_hunt.judging import tally, tally_scores

INF = math.inf


def boxes() -> Iterator[tuple[str, Factors, dict[str, Any]]]:
    rng, orthant = np.random.default_rng(0), {"lower": 0, "upper": INF}
    for size in (1000, 4000):
        positive = Factors(rng.uniform(0.2, 0.7, (size, 2)), rng.uniform(0.3, 1, size))
        yield "Orthant, positive loadings", positive, orthant
    yield "Orthant, mixed signs", Factors(rng.normal(size=(4000, 2)), rng.uniform(0.3, 1, 4000)), orthant
    yield "Within ±3", positive, {"lower": -3, "upper": 3}
    yield "Outside ±6", positive, {"lower": -6, "upper": 6, "complement": True}
    yield "Orthant, Student's t, mean −0.1", positive, orthant | {"df": 5, "mean": -0.1}
    for size in (4000, 100_000):
        market = np.c_[rng.uniform(0.4, 0.8, size), 0.15 * rng.normal(size=(size, 19))]
        yield "Orthant, a market and 19 styles", Factors(market, 0.5), orthant
        yield "The same without noise", Factors(market, 0), orthant
    yield "Orthant, mixed signs", Factors(0.3 * rng.normal(size=(100_000, 20)), 0.5), orthant


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def timings() -> None:
    for name, cov, options in list(boxes())[3:5]:  # compiling is not counted
        gpexp.box_probability(cov, **options, samples=256, seed=len(name))
    product = matrix_product_seconds()
    print(f"A product takes {1e3 * product:.0f} ms.\n")
    print("| Box | N | k | log P | Standard error | Products |\n" + "|---" * 6 + "|")
    for name, cov, options in boxes():
        forms: list[tuple[str, Any]] = [(name, cov)]
        if cov.shape[0] == 1000:
            forms.append(("The same as a matrix", np.asarray(cov)))
            gpexp.box_probability(forms[1][1][:50, :50], **options, seed=0)
        for label, form in forms:
            found, seconds = timed(gpexp.box_probability, form, **options, seed=0)
            size, rank = cov.loadings.shape
            print(
                f"| {label} | {size:,} | {rank} | {found.log_probability:.4f} | {found.standard_error:.0e} "
                f"| {seconds / product:.0f} |",
                flush=True,
            )


def hunt(problems: int, seed: int, largest: int) -> bool:
    outcomes = [factor_models.attempt(seed, index, largest) for index in range(problems)]
    rows = {name: tally([o for o in outcomes if o.family == name]) for name in factor_models.FAMILIES}
    rows["all of those"] = whole = tally(outcomes)
    rows["means"] = tally_scores(
        [factor_models.mean_score(seed, index, largest) for index in range(problems // 6)]
    )
    print("| Family | Problems | Warn | Within 2 | Beyond 4 | Largest |\n" + "|---" * 6 + "|")
    for name, row in rows.items():
        print(
            f"| {name} | {row.count} | {row.warned:.1%} | {row.within_2:.1%} | {row.beyond_4:.1%} "
            f"| {row.largest:.1f} |"
        )
    return bool(whole.within_2 >= 0.93 and whole.beyond_4 <= 0.005 and whole.warned <= 0.02)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hunt", type=int, metavar="PROBLEMS")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--largest", type=int, default=500)
    given = parser.parse_args()
    if given.hunt:
        sys.exit(not hunt(given.hunt, given.seed, given.largest))
    timings()
