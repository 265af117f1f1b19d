"""Labelled examples from a user's table: a header, a column of labels, and numeric or text features."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from gpexp.checks import Array
from gpexp.io.categories import Categories, categories_of, equal_numbers
from gpexp.io.cells import is_number, is_word
from gpexp.io.columns import MOST_NUMBERED, Column, read_columns
from gpexp.io.encoding import Encoding
from gpexp.io.gaps import Gaps, at_lines
from gpexp.io.grid import Hints
from gpexp.io.points import is_pandas_header
from gpexp.io.tables import MOST_ROWS, Table, naming, read_table
from gpexp.words import counted, listed

_MOST_CATEGORIES = 100


@dataclass(frozen=True)
class Examples:
    values: Array  # of the rows to learn from: numbers, places of categories, and NaN for gaps
    labels: list[str]
    encoding: Encoding
    gaps: Gaps
    all_values: Array  # with the rows that were dropped
    summary: str
    notes: list[str]  # what was decided on the user's behalf

    @property
    def X(self) -> Array:
        return self.encoding.features(self.values)


def read_examples(
    path: Path, target: str, *, most: int = MOST_ROWS, keep_case: bool | None = None, **hints: Any
) -> Examples:
    """Of at most `most` rows."""
    said = Hints(**hints)
    with naming(path):
        wanted = [target, *said.ignore, *said.categorical, *said.numeric]
        table = read_table(path, said, most, wanted, required=True)
        (*features, labels), more = read_columns(table, _label(table, target))
        numbers = {column: _numbers(column) for column in features if column.kind != "categories"}
        spellings, (is_kept, about_gaps) = _spellings(labels), _to_learn_from(features, labels)
        columns: dict[str, Categories | None] = {}
        values, notes = [], list(table.notes)
        for column in features:
            if not (is_known := is_kept & ~column.is_gap).any():
                where = "" if column.is_gap.all() else " in rows with a label"
                notes.append(f"column {column.name!r} has no values{where}, and is left out")
            elif column in numbers:
                columns[column.name] = None
                values.append(numbers[column])
            else:
                found = categories_of(column.name, compress(column.texts, is_known), keep_case)
                if (count := len(found.spellings)) > _MOST_CATEGORIES:
                    raise column.error(is_known, f"is one of {count:,} texts; leave it out with --ignore")
                columns[column.name] = found
                values.append(np.where(column.is_gap, np.nan, found.codes(column.texts)))
                notes += [f"column {column.name!r} is text, with {count} categories", *_notes(column, found)]
        if not columns:
            raise ValueError(f"it has no feature column beside {target!r}")
        texts = [spellings.get(text, text) for text in compress(labels.texts, is_kept)]
        classes, every = categories_of(target, texts, keep_case), np.column_stack(values)
        texts = [classes.spellings[int(code)] for code in classes.codes(texts)]
        summary = labels.table.summary(len(columns) + 1, [*columns, target], *more)
        notes += _notes(labels, classes, spellings) + about_gaps
        return Examples(every[is_kept], texts, Encoding(columns), labels.gaps, every, summary, notes)


def _label(table: Table, target: str) -> int:
    """Its column. Where there is no header, a row of data may have the target's name."""
    line = table.grid.line(table.header or 0)
    (place,), whole = table.find([target]), replace(table.headless(), rows=np.r_[table.header, table.rows])
    above = [title for k, title in enumerate(table.titles) if is_number(table.cell(0, k))]
    is_data = above and not any(map(is_word, above)) and (is_number(target) or target in table.texts(place))
    if is_data and table.hints.header is None and not is_pandas_header(whole, slice(-1)):
        doubt = f"line {line} has {target!r}, but looks like a row of data"
        raise ValueError(f"{doubt}; add a header, or give --header {line}")
    return place


def _numbers(column: Column) -> Array:
    values = column.values("--categorical or --ignore")
    column.refuse_code()
    distinct = np.unique(values[~column.is_gap])
    if not column.stated and len(distinct) <= MOST_NUMBERED and (distinct % 1).any():
        texts = column.table.texts(column.place, values % 1 > 0)
        _ask(column, [group for group in equal_numbers(texts) if texts.count(group[1]) > 1])
    return values


def _spellings(labels: Column) -> dict[str, str]:
    """Of the labels that are one number by the user's word."""
    said = labels.table.hints
    if labels.place in labels.table.find([*said.categorical, *labels.table.grid.categorical]):
        return {}
    labels.refuse_code(any_value=False)
    groups = equal_numbers(compress(labels.texts, ~labels.is_gap))
    if labels.place not in labels.table.find(said.numeric):
        _ask(labels, groups)
    return {text: group[0] for group in groups for text in group}


def _ask(column: Column, groups: list[list[str]]) -> None:
    """Whether 250.1 and 250.10 are one value is for the user to say."""
    for usual, other, *_ in groups:
        problem = f"may be the number {usual} or another code; give --numeric or --categorical with its name"
        raise column.error(np.array(column.table.texts(column.place)) == other, problem)


def _notes(column: Column, categories: Categories, respelt: Collection[str] = ()) -> list[str]:
    """With one on the categories that went with the dropped rows."""
    lost = set(compress(column.texts, np.isnan(categories.codes(column.texts)) & ~column.is_gap)) - set(
        respelt
    )
    note = f"only dropped rows have {listed(sorted(map(repr, lost)))} in column {column.name!r}"
    return categories.notes + column.gaps.doubts(column.name, categories.spellings) + [note] * bool(lost)


def _to_learn_from(features: list[Column], labels: Column) -> tuple[np.ndarray, list[str]]:
    """Which rows stay, and the notes. A label is never imputed."""
    table, gaps, is_kept = labels.table, labels.gaps, ~labels.is_gap
    features = [column for column in features if not (gaps.policy and column.is_gap.all())]
    if gaps.policy == "impute":
        rows = np.flatnonzero(labels.is_gap)
        notes = [f"dropped {counted(len(rows), 'row')} without a label ({at_lines(table, rows)})"] * bool(
            len(rows)
        )
        notes += gaps.report(table, {column.place: column.is_gap & is_kept for column in features})
    else:
        notes = gaps.report(table, found := {column.place: column.is_gap for column in [*features, labels]})
        is_kept = ~np.any(list(found.values()), axis=0)
    if not is_kept.any():
        raise ValueError(f"no row is left to learn from: {notes[0]}")
    return is_kept, notes
