"""`gpexp curve`: one learning curve or one sample size, as a table, a plot and a netCDF file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from gpexp.cli.files import add_data_options, add_file_options, check_outputs
from gpexp.cli.messages import say

_FITTED = ("lengthscale", "variance", "dimension")
_PLOT = Path("curve.png")


def add_parser(commands: Any) -> ArgumentParser:
    parser = commands.add_parser(
        "curve",
        help="one learning curve, or how much data is needed",
        description="Print a table and save a plot. A LAW is uniform:LOW:HIGH, normal:MEAN:COV or a file of "
        "points; each part is a number or a list (0,1.5), and COV may be a file.",
        allow_abbrev=False,
    )
    question = parser.add_mutually_exclusive_group(required=True)
    question.add_argument("-n", "--n", type=float, help="the curve up to this many points")
    question.add_argument(
        "--target-error",
        type=float,
        metavar="E",
        help="find the n for this mean squared error, without the noise",
    )
    parser.add_argument("--pilot", type=Path, metavar="PILOT.csv", help="fit kernel and noise to these rows")
    parser.add_argument(
        "--includes-noise", action="store_true", help="a pilot's target is the held-out error, with the noise"
    )
    parser.add_argument("--response", metavar="COLUMN", help="of the pilot; default: y, or else the last")
    kernels = parser.add_mutually_exclusive_group()
    kernels.add_argument(
        "--kernel",
        metavar="NAME",
        help="rbf (default), matern1/2, matern3/2, matern5/2, bessel2, …; periodic, rational_quadratic, "
        "polynomial or arccosine, which may end in their first parameter, as in periodic12; or file.py:name, "
        "which is run: a kernel, a function k(X, Y), or a function of the lengthscale that returns either",
    )
    kernels.add_argument(
        "--gram", type=Path, metavar="K.csv", help="the kernel's matrix; inputs are its rows"
    )
    parser.add_argument(
        "--lengthscale", metavar="L", help="one, or a list with one for each input; default: 1"
    )
    parser.add_argument("--variance", type=float, metavar="V", help="of the kernel; default: 1")
    parser.add_argument("--noise-variance", type=float, metavar="V", help="with a pilot: if known; may be 0")
    parser.add_argument("--dimension", type=int, metavar="D", help="default: from the inputs or lengthscales")
    parser.add_argument("--inputs", metavar="LAW", help="default: N(0, I), or a normal fitted to the pilot")
    parser.add_argument("--training-inputs", metavar="LAW", help="default: the same as --inputs")
    parser.add_argument("--autocorrelation", type=float, metavar="R", help="draw them as an AR(1) sequence")
    parser.add_argument("--latin-hypercube", action="store_true", help="draw them as a Latin hypercube")
    parser.add_argument("--ignore", action="append", default=[], metavar="COLUMN", help="leave a column out")
    parser.add_argument("--draws", type=int, default=100, help="training sets for -n; default: 100")
    parser.add_argument(
        "--plot",
        type=Path,
        default=_PLOT,
        metavar="F",
        help="default: curve.png; beside your own, curve-2.png",
    )
    parser.add_argument("--output", type=Path, metavar="F.nc", help="save the results as netCDF")
    files = add_file_options(parser, ("pilot", "gram", "training-inputs", "inputs"))
    add_data_options(files, ("drop",), "leave the row out")
    files.add_argument(
        "--triangle", action="store_true", help="zeros on one side of COV's diagonal are padding"
    )
    return parser


def run(options: Namespace) -> int:
    from gpexp.cli.curve_kernels import is_users_own
    from gpexp.cli.curve_results import answer
    from gpexp.io.results import save_results
    from gpexp.plots.api import plot
    from gpexp.plots.files import save_figure

    _check(options)
    try:
        results, text = answer(options)
    except TypeError as error:
        if not is_users_own(options):
            raise
        raise ValueError(str(error)) from None
    print(text, flush=True)
    if options.output:
        save_results(results, options.output)
    save_figure(lambda: plot(results), figure := _plot(options), signed=True)
    say(f"saved {' and '.join(str(path) for path in (figure, options.output) if path)}")
    return 0


def _plot(options: Namespace) -> Path:
    """A name that the user did not give replaces no file of theirs."""
    from gpexp.plots.files import unclaimed

    return unclaimed(_PLOT) if options.plot is _PLOT else options.plot


def _check(options: Namespace) -> None:
    from gpexp.cli.curve_kernels import is_users_own

    laws = [text for text in (options.inputs, options.training_inputs) if text]
    code = (options.kernel or "").rpartition(":")[0]
    inputs = [options.pilot, options.gram, code, *laws, *(law.split(":", 2)[-1] for law in laws)]
    check_outputs(Namespace(plot=_plot(options), output=options.output), ("plot", "output"), inputs)
    if options.includes_noise and not (options.pilot and options.target_error is not None):
        raise ValueError("--includes-noise needs --pilot and --target-error")
    if options.pilot and (given := [name for name in _FITTED if getattr(options, name) is not None]):
        raise ValueError(f"--{given[0].replace('_', '-')} comes from the pilot; leave it out")
    if options.pilot and is_users_own(options):
        raise ValueError("only a kernel with a name, such as matern3/2, can be fitted to a pilot")
    if not options.pilot and options.noise_variance is None and ":" not in (options.kernel or ""):
        raise ValueError("give --noise-variance, or a --pilot to fit it from")
