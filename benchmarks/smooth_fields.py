"""Large smooth fields whose limits all push one way, given as dense matrices or as factors.

python benchmarks/smooth_fields.py [--points 6400] [--seeds 2]     a Matérn field on a grid, all of it below 0
python benchmarks/smooth_fields.py --hunt 24 --points 1000         random fields against their truths

The first is problem S1 of Cao & Katzfuss. Its reference comes from tests/box_hunt/piston.py.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from timing import matrix_product_seconds

import gpexp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from box_hunt import smooth_fields
from box_hunt.judging import tally


def main(points: int, seeds: int, hunt: int) -> None:
    if hunt:
        return print(tally([smooth_fields.attempt(1, index, points) for index in range(hunt)]))
    cov = smooth_fields.on_a_grid(points, "Matérn 3/2", 0.1, 0.03)
    gpexp.box_probability(cov[:200, :200], -np.inf, 0, samples=4096)  # loads the compiled code
    print("| Seed | log P | Standard error | Status | Products |\n" + "|---" * 5 + "|")
    for seed in range(1, seeds + 1):
        product, start = matrix_product_seconds(), time.process_time()
        found = gpexp.box_probability(cov, -np.inf, 0, seed=seed)
        figures = f"{found.log_probability:.3f} | {found.standard_error:.3f} | {found.status}"
        print(f"| {seed} | {figures} | {(time.process_time() - start) / product:.0f} |", flush=True)
    truth, error = smooth_fields.by_piston(cov, np.zeros(points), np.random.default_rng(0), particles=500)
    print(f"| Reference | {truth:.3f} | {error:.3f} | | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--points", type=int, default=6400)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--hunt", type=int, default=0, metavar="PROBLEMS")
    main(**vars(parser.parse_args()))
