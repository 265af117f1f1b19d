"""A hunt for wrong answers on the regression side: random problems against dense solves in mpmath.

python benchmarks/regression_hunt.py SEED [--scale 1] [--only TRIAL] [--index N]

The trials are those of tests/regression/hunt/. The exit status is 1 if any finds a fault.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import timing  # noqa: F401  (one thread)

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from regression.hunt.trials import run

COUNTS = {
    "kernels": 200,
    "pointwise_error": 200,
    "bayes_errors": 300,
    "many_repeats": 40,
    "learning_curve": 30,
    "state_space": 200,
    "wrong_model": 200,
    "held_out_error": 100,
    "wrong_model_approximations": 60,
    "design_bounds": 60,
    "error_bounds": 80,
    "shifted_bounds": 30,
    "error_approximations": 100,
    "sample_size": 30,
    "sample_size_from_pilot": 5,
    "periodic_errors": 60,
    "periodic_spectrum": 30,
    "periodic_design": 15,
    "fine_detail": 60,
    "own_law": 40,
    "undrawn_rows": 200,
}


def outcome(name: str, seed: int, index: int) -> str:
    try:
        return "right" if run(name, seed, index) else "warned"
    except Exception as error:
        print(f"{seed} --only {name} --index {index}: {error!r}", *error.__notes__, file=sys.stderr)
        return "wrong"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seed", type=int)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of problems")
    parser.add_argument("--only", choices=COUNTS, nargs="+", default=list(COUNTS), help="these trials")
    parser.add_argument("--index", type=int, help="repeat one problem")
    options, faults = parser.parse_args(), 0
    print("| Trial | Right | Warned | Wrong | Seconds |\n|---|---|---|---|---|")
    for name in options.only:
        indices = range(round(COUNTS[name] * options.scale)) if options.index is None else [options.index]
        start, tally = time.process_time(), Counter()
        tally.update(outcome(name, options.seed, index) for index in indices)
        seconds, faults = time.process_time() - start, faults + tally["wrong"]
        print(
            f"| {name} | {tally['right']} | {tally['warned']} | {tally['wrong']} | {seconds:.0f} |",
            flush=True,
        )
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
