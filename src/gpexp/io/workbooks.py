"""One sheet of a workbook (.xlsx, .xls or .ods), as the cells that a text file would hold."""

import io
import re
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from gpexp.io.cells import BETWEEN

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # instruments also give the name .xls to plain text
MOST_BYTES = 32 * 10**6  # a sheet is unpacked whole


def open_sheet(content: bytes, name: str | None) -> tuple[CalamineSheet, list[str]]:
    """The named sheet, or else the first visible one with cells; and a note if there was a choice."""
    if len(content) > MOST_BYTES:
        raise ValueError(f"the limit for a workbook is {MOST_BYTES / 1e6:.0f} MB; save it as CSV")
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if name is not None and name not in book.sheet_names:
            raise ValueError(f"it has no sheet {name!r}, only {', '.join(map(repr, book.sheet_names))}")
        visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, [name] if name else visible) if sheet.start]
    except CalamineError:
        raise ValueError("it is not a text file, nor a complete workbook without a password") from None
    if not sheets:
        raise ValueError("it is empty")
    others = ", ".join(repr(sheet.name) for sheet in sheets[1:])
    return sheets[0], [f"sheet {sheets[0].name!r} is read, not {others}; choose with --sheet"] * bool(others)


def sheet_cells(sheet: CalamineSheet, decimal: str | None) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number that the spreadsheet shows beside it."""
    for line, cells in enumerate(sheet.to_python(), (sheet.start or (0, 0))[0] + 1):
        yield line, [_text(cell, decimal or ".") for cell in cells]


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):  # with a fourth decimal, 1.125 cannot pass for a thousand
        return re.sub(r"^(-?[1-9]\d*\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0")).replace(
            ".", decimal
        )
    return str(cell).replace(BETWEEN, " ")
