"""A public docstring is the reference: it names every parameter, and its example runs."""

import doctest

import numpy as np
import pytest

import gpexp


@pytest.mark.parametrize("name", gpexp.__all__)
def test_the_examples_print_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for test in doctest.DocTestFinder().find(getattr(gpexp, name), name, globs={"np": np, "gpexp": gpexp}):
        runner.run(test)
    assert not runner.failures
