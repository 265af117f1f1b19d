"""Keeping a few cases of a test in the quick suite."""

import pytest


def sample(cases, *places):
    """For `parametrize`: all but those at these places are marked slow. A tuple is several arguments."""
    return [
        case
        if place in places
        else pytest.param(*(case if isinstance(case, tuple) else [case]), marks=pytest.mark.slow)
        for place, case in enumerate(cases)
    ]
