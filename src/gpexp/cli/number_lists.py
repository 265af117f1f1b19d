"""A number or a list of numbers, as an argument."""

import re

from gpexp.cli.messages import say


def listed_numbers(option: str, text: str, decimal: str | None) -> list[float] | float | None:
    """None for any other text. Commas part the numbers, unless `decimal` or a semicolon makes them marks."""
    as_list = _numbers(text.replace(",", " ").split())
    as_marks = with_decimal_commas(text)
    if as_marks is None or (decimal != "," and ";" not in text):
        return as_list
    if as_list not in (None, as_marks):
        say(
            f"{option} {text} is read as {as_marks}, because of --decimal; "
            f"for {as_list}, give '{text.replace(',', ';')}'"
        )
    return as_marks


def with_decimal_commas(text: str) -> list[float] | float | None:
    return _numbers(re.sub(r",(?=\d)", ".", text).replace(", ", " ").replace(";", " ").split())


def _numbers(words: list[str]) -> list[float] | float | None:
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        return None
    return numbers[0] if len(numbers) == 1 else numbers or None
