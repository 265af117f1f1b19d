"""The kernel of `gpexp curve`: by name, from the user's code, or as a matrix in a file."""

import inspect
import os
import sys
from argparse import Namespace
from typing import Any

import numpy as np

from gpexp.checks import positive
from gpexp.cli.files import Files
from gpexp.cli.number_lists import listed_numbers
from gpexp.io.matrices import read_matrix
from gpexp.io.tables import naming
from gpexp.kernels.adapters import Gram, adapted
from gpexp.kernels.standard import named_kernel
from gpexp.pipeline.custom import importing
from gpexp.pipeline.custom.sources import is_own

_MOST_ROWS = 10_000


def is_users_own(options: Namespace) -> bool:
    return bool(options.gram) or ":" in (options.kernel or "")


def kernel_of(options: Namespace, files: Files) -> Any:
    if (lengthscale := listed_numbers("--lengthscale", options.lengthscale or "1", options.decimal)) is None:
        raise ValueError(f"--lengthscale must be a number or a list of them, not {options.lengthscale!r}")
    variance = positive("variance", 1 if options.variance is None else options.variance)
    if not is_users_own(options):
        return named_kernel(options.kernel or "rbf", np.array(lengthscale), variance)
    if options.gram:
        matrix = files.read("gram", read_matrix, options.gram, _MOST_ROWS, triangle=options.triangle)
        with naming(options.gram):
            kernel, has_lengthscale = Gram(matrix.values), False
    else:
        kernel, has_lengthscale = _from_code(options.kernel, np.array(lengthscale)[()])
    if options.lengthscale and not has_lengthscale:
        raise ValueError(f"{options.gram or options.kernel} takes no lengthscale; leave out --lengthscale")
    return kernel if options.variance is None else variance * adapted(kernel)


def _from_code(source: str, lengthscale: Any) -> tuple[Any, bool]:
    """The kernel, and whether it came from a function of the lengthscale, as it does in a config."""
    place = source.rpartition(":")[0]
    if place.endswith(".py") and not os.path.isfile(place):
        raise ValueError(f"--kernel {source}: there is no file {place}")
    sys.path[:0] = [os.path.abspath(os.path.dirname(place)), os.getcwd()]
    try:
        found = importing.function_of(source)
        parameters = list(inspect.signature(found).parameters)
        if len(parameters) == 1 or parameters[:1] == ["lengthscale"]:
            return found(lengthscale), True
        return found if parameters else found(), False
    except (Exception, SystemExit) as error:
        line = importing.line_of(error, is_own)
        cause = f"{line}: {importing.summary_of(error)}" if line else error
        raise ValueError(f"--kernel {source}: {cause}") from None
