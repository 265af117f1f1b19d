"""A public docstring is the reference: it names every parameter, and its example runs."""

import doctest
import inspect
import re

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


@pytest.mark.parametrize("name", gpexp.__all__)
def test_each_has_an_example_and_names_every_parameter(name):
    public = getattr(gpexp, name)
    text = inspect.getdoc(public)
    assert ">>> " in text
    if name != "AccuracyWarning":
        signature = inspect.signature(public)
        assert "_SupportsArray" not in str(signature)  # what ArrayLike expands to
        headings = re.findall(r"^(\w[\w, ]*) :", text, re.MULTILINE)
        assert set(signature.parameters) <= {word for heading in headings for word in heading.split(", ")}
        assert inspect.isclass(public) or "\nReturns\n" in text
