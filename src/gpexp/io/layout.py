"""Which row of a grid is the header and which are data. The rest are titles, units, comments and notes."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from itertools import groupby, takewhile
from statistics import median_high, median_low

import numpy as np

from gpexp.checks import Indices
from gpexp.io.cells import UNIT, finder, is_gap, is_number, is_value, is_word
from gpexp.io.grid import BETWEEN, Grid

MOST_TITLES = 200  # rows above the data
ROWS_LOOKED_AT, _CELLS_LOOKED_AT = 20, 60
_REMARK = re.compile(r"[*†`]|[^:]{1,40}:\s+\S")
_TITLE = re.compile(r"[^\W\d].*(?:\x1f |,\x1f|\x1f(?=(?:19|20)\d\d))\d+\x1f*")  # Plots, 2024


class Layout:
    """A sample of the data shows how wide a row is and where its numbers stand. Other rows are judged by it.

    The header is on `line` if the user has said so; 0 is none. It should have the `wanted` names, or must.
    A `sized` table is a matrix or a vector, whose shape would show a lost row.
    """

    def __init__(
        self, grid: Grid, line: int | None, wanted: Sequence[str], required: bool, sized: bool
    ) -> None:
        self._grid, self._wanted, self._required, self._sized = grid, wanted, required, sized
        self._cells = cache(lambda row: grid.cells(row, _CELLS_LOOKED_AT))
        rows, header = np.flatnonzero(grid.is_filled), None
        if line:
            if (header := next((k for k in rows[:-1][:line] if grid.line(k) == line), None)) is None:
                raise ValueError(f"line {line} cannot be the header: it must have cells and rows below")
            rows = rows[rows > header]
        self._take_sample(rows)
        top, rows = rows[:MOST_TITLES], _without(rows, [k for k in grid.comments if not self._is_named(k)])
        if not required and not (self._numeric and len(rows)):
            remedy = ["if it has, give --separator"] * bool(not grid.sheet and re.search(rb"\d", grid.data))
            raise ValueError("; ".join(["it has no row of numbers", *remedy, *grid.notes]))
        first = next((k for k in range(min(len(rows), MOST_TITLES)) if self._is_data(*rows[k : k + 2])), 0)
        if required:
            header = self._named_header(top if header is None else np.array([header]))
        elif line is None:
            header = self._likeliest_header(top[top < rows[first]])
        while first and self._is_broken(rows[first - 1], rows[first]):
            first -= 1
        self.header, self.titles = header, [] if header is None else self._titles(header)
        self.rows = self._above_notes(rows[first:] if header is None else self._below(header, rows))

    def _take_sample(self, rows: Indices) -> None:
        """From the run of rows with the most values. Those that start with # count only below the rest."""
        comments, widths = self._grid.comments, self._grid.widths
        count = cache(lambda row: sum(map(is_value, self._cells(row))))
        plain = _without(rows, comments)[: MOST_TITLES + ROWS_LOOKED_AT].tolist()
        end = max(filter(count, plain), default=-1)
        top = sorted(plain + [k for k in rows[:MOST_TITLES] if k in comments and k > end and count(k)])
        runs = [list(run) for has_values, run in groupby(top, lambda row: count(row) > 0) if has_values]
        run = max(runs[::-1], key=lambda run: sum(map(count, run)), default=plain)
        self._sample = sample = ([row for row in run if row not in comments] or run)[-ROWS_LOOKED_AT:]
        is_triangle = len(sample) > 2 and abs(np.median(np.diff(widths[sample]))) == 1
        self._width = int(widths[rows].max() if is_triangle else median_high([*widths[sample]] or [0]))
        leads = Counter[int]()
        for cells in map(self._cells, sample):
            leads.update({k: 2 * is_value(cell) - 1 for k, cell in enumerate(cells) if not is_gap(cell)})
        self._numeric = {k for k, lead in leads.items() if lead >= 0 and k < self._width}
        self._usual = median_low([self._count(self._cells(row))[0] for row in sample] or [0])

    def _count(self, cells: list[str]) -> tuple[int, int]:
        """The values and the words that stand where numbers belong."""
        own = [cell for k, cell in enumerate(cells) if k in self._numeric]
        return sum(map(is_value, own)), sum(map(is_word, own))

    def _is_full(self, row: int) -> bool:
        return bool(self._grid.widths[row] == self._width)

    def _is_data(self, row: int, below: int | None = None) -> bool:
        values, words = self._count(self._cells(row))
        if values == 1 and below and _TITLE.fullmatch(self._grid.text(row)):
            values, words = self._count(self._cells(below))
        return not words and values > self._usual / 2

    def _is_broken(self, row: int, below: int) -> bool:
        """Whether it is a row of data for all its faults, or the tip of a triangle, and no title."""
        (values, words), widths = self._count(cells := self._cells(row)), self._grid.widths
        if values and not words:
            return widths[row] >= widths[below] - 1 or not any(map(is_word, cells))
        has_gaps = not words and any(cell.strip("-") for k, cell in enumerate(cells) if k in self._numeric)
        return self._is_full(row) and (values > 0 or has_gaps) and not _is_prose(cells)

    def _is_named(self, row: int) -> bool:
        """Of one that starts with #: whether that starts its name, and no comment."""
        is_spaced = self._grid.text(row).replace(BETWEEN, self._grid.separator).lstrip().startswith("# ")
        has_values = self._count(self._cells(row))[0] > 0
        if self._required:  # no example is left out on a guess
            return self._is_full(row) and (has_values or not is_spaced or not self._numeric)
        is_name = 0 not in self._numeric and (not is_spaced or self._grid.comments >= set(self._sample))
        return self._is_full(row) and has_values and is_name

    def _titles(self, row: int) -> list[str]:
        """numpy.savetxt writes a header as a comment, and as it was given: perhaps with spaces."""
        cells = self._grid.cells(row)
        if row not in self._grid.comments or (cells[0] == "#" and self._is_full(row)):
            return cells
        words = " ".join(cells).lstrip("# ").split()
        are_names = self._grid.separator == " " or any(re.fullmatch(r".|.*[\d_].*", word) for word in words)
        if len(cells) != self._width == len(words) and (are_names or _has_any(words, self._wanted)):
            return words
        return [re.sub(r"^# ?(?=\S+$)", "", cells[0]), *cells[1:]]

    def _fit(self, titles: list[str]) -> int:
        """2 if they name each column, but perhaps the first, as R's do; 1 if most of them; else 0."""
        if len(titles) not in (self._width, self._width - 1):
            return 0
        return 2 if all(titles[1:]) else 2 * sum(map(bool, titles)) > self._width

    def _may_head(self, row: int) -> bool:
        """A header has an expected name, or mostly words: perhaps years, but no measurements."""
        titles = self._titles(row)
        if row in self._grid.comments and (len(titles) != self._width or _REMARK.match(" ".join(titles))):
            return False
        if _has_any(titles, [*self._wanted, "y"]) and (self._fit(titles) or self._grid.separator != " "):
            return True
        values, words = self._count([""] * (len(titles) < self._width) + titles)
        are_years = not values or all(map(str.isalnum, filter(is_value, titles)))
        return words > values and are_years and self._fit(titles) > _is_prose(titles)

    def _likeliest_header(self, above: Indices) -> int | None:
        """One of the last two rows that may be it: a title above a header, or a header above units."""
        grid, found = self._grid, list(filter(self._may_head, above))
        last = ([row for row in found if row not in grid.comments] or found)[-2:]

        def merit(row: int) -> tuple[int, ...]:
            """The weightiest sign first."""
            titles = self._titles(row)
            is_title = not grid.is_filled[row + 1] or len(set(titles)) < len(titles)
            is_title |= [f"{BETWEEN} " in grid.text(k) for k in last] == [True, False]
            if len(self._numeric) == len(titles) == 1:  # so the row below is no point that has a name
                is_title |= not self._is_units(last[-1]) and not re.search(r"\d[.,]\d", grid.text(last[-1]))
            is_text = all(map(UNIT.fullmatch, filter(None, titles))) or _REMARK.match(" ".join(titles))
            form = self._fit(titles), not is_text, len(titles) == self._width
            names = _has_any(titles, self._wanted), _has_any(titles, ["y"])
            return *form, *names, row == last[-1] or not is_title, " " not in "".join(titles), -row

        return max(last, key=merit, default=None)

    def _named_header(self, top: Indices) -> int:
        """The first row that has all the names. A title may have them too, but does not fit the rows."""
        found, least = [], list(self._wanted)
        for row, titles in zip(top, map(self._titles, top), strict=True):
            find = finder([title.lstrip("# ") or f"column {k}" for k, title in enumerate(titles, 1)])
            least = min(least, lacking := [n for n in self._wanted if find(n.lstrip("# ")) is None], key=len)
            if not lacking and self._fit(titles) == 2:
                return row
            found += [row] * (not lacking)
        if not found:
            raise ValueError(f"no header row has a column named {', '.join(map(repr, least))}")
        return found[0]

    def _below(self, header: int, rows: Indices) -> Indices:
        """Without the units, nor the header and the units again where files were joined."""
        rows, heads = rows[rows > header], [header] * (not is_number(self._cells(header)[0]))
        for head in heads + list(filter(self._is_units, rows[:-1][:1])):
            rows = _without(rows, self._grid.starting(re.escape(self._grid.text(head)) + "(?=\n)").tolist())
        if not len(rows):
            raise ValueError("it has a header but no rows")
        return rows

    def _is_units(self, row: int) -> bool:
        """A value, a name or a category makes it a row of data, and so do dashes throughout in examples."""
        cells, others = self._cells(row), [self._cells(k) for k in self._sample if k != row]
        for k, cell in enumerate(cells):
            is_category = cell.strip("-") and any(cell in other[k : k + 1] for other in others)
            is_name = cell and k not in self._numeric and not UNIT.fullmatch(cell)
            if is_category or is_name or is_value(cell) or re.match(r"[^(\[]*\d[.,]\d", cell):
                return False
        has_unit = any(re.fullmatch("[-–—]+", c) or (UNIT.fullmatch(c) and not is_gap(c)) for c in cells)
        is_gaps = self._required and all(cell and is_gap(cell) for cell in cells)
        return (has_unit or self._count(cells)[1] > all(cells)) and not is_gaps

    def _above_notes(self, rows: Indices) -> Indices:
        """Remarks below the table stand apart, or read as such. A last row that has lost its values stays."""
        grid = self._grid

        def is_text(row: int) -> bool:
            (values, words), cells = self._count(self._cells(row)), list(filter(None, self._cells(row)))
            if len(cells) == 1:
                return is_word(cells[0]) and bool(self._numeric or self._width > 1)
            if _REMARK.match(" ".join(cells[:2])):
                return not self._is_full(row) or words >= max(values, 1)
            is_words = words > 0 == values and (self._sized or (_is_prose(cells) and not self._required))
            return is_words or (grid.separator == " " and not self._is_full(row) and words > values + 1)

        def is_note(row: int) -> bool:
            is_apart = not grid.is_filled[row - 1] and grid.is_filled[rows[0] + 1]
            is_long = len(grid.text(row).split()) > 3
            is_unlike = is_long and self._width == 1 if self._is_full(row) else is_long or self._sized
            is_misplaced = self._width > 1 and 0 in self._numeric and bool(self._cells(row)[0])
            return is_apart or is_unlike or is_misplaced or bool(_REMARK.match(" ".join(self._cells(row))))

        notes = list(filter(is_note, takewhile(is_text, rows[:0:-1][:MOST_TITLES])))
        return rows[rows < notes[-1]] if notes else rows


def _is_prose(cells: list[str]) -> bool:
    return bool(_REMARK.match(" ".join(cells[:2]))) or any(len(cell.split()) > 3 for cell in cells)


def _without(rows: Indices, others: Collection[int]) -> Indices:
    return rows[~np.isin(rows, list(others))] if others else rows


def _has_any(titles: Sequence[str], names: Sequence[str]) -> bool:
    return any(place is not None for place in map(finder(titles), names))
