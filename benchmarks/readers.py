"""Large files of users, beside pandas.read_csv. Each reading has a process of its own, for its peak memory.

python benchmarks/readers.py
"""

import multiprocessing
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import seconds

from gpexp.io.examples import read_examples
from gpexp.io.matrices import read_matrix
from gpexp.io.points import read_points

MILLION = 10**6
LIMIT = 10_000  # on variables, and on training rows


def write_matrix(path: Path, size: int, digits: int, is_named: bool) -> None:
    """Named: as a German spreadsheet saves it, with a letter that doubles the memory of Python's text."""
    x = np.linspace(0, 3, size)
    cells = np.array([f"{v:.{digits}f}" for v in np.exp(-x)], object)
    with path.open("w", encoding="utf-8") as file:
        file.write("".join(f";α{k}" for k in range(size)) + "\r\n" if is_named else "")
        for k in range(size):
            line = ",".join(cells[abs(np.arange(size) - k)])
            file.write(f"α{k};{line.replace(',', ';').replace('.', ',')}\r\n" if is_named else f"{line}\n")


def write_triangle(path: Path, size: int) -> None:
    with path.open("w") as file:
        file.writelines("0.25," * k + "1\n" for k in range(size))


def write_rows(path: Path, rows: int, head: str = "a,b,c", form: str = "{:.4f},{:.4f},{:.4f}") -> None:
    """A fourth field of `form` is the row's number. Between semicolons, decimals have commas."""
    values = np.random.default_rng(0).normal(size=(rows, 3)).tolist()
    text = "".join(f"{form.format(*row, k)}\n" for k, row in enumerate(values))
    path.write_text(f"{head}\n{text.replace('.', ',') if ';' in head else text}")


def points(path: Path) -> None:
    assert read_points(path).values.shape == (MILLION, 3)


def matrix(path: Path) -> None:
    values = read_matrix(path, LIMIT).values
    assert values[-1, -1] == 1 > values[0, -1] == values[-1, 0] > 0


def refusal(path: Path) -> None:
    with suppress(ValueError):
        read_examples(path, "c", most=LIMIT)
        raise AssertionError("the limit was not met")


def peer(path: Path, **options: Any) -> None:
    pd.read_csv(path, **options).to_numpy()


def measure(read: Callable[..., Any], path: Path, options: dict[str, Any]) -> tuple[float, float]:
    """Processor seconds, and the process's peak in MB; ru_maxrss would include its parent's."""
    elapsed = seconds(lambda: read(path, **options), 5 if path.stat().st_size < 50e6 else 1)
    return elapsed, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


GERMAN = {"sep": ";", "decimal": ",", "index_col": 0}
SPACED = {"sep": " ", "comment": "#", "header": None}
NAMED = "site;a;b;c", "s{3};{0:.4f};{1:.4f};{2:.4f}"
NUMPY = "# a b c", "{:.18e} {:.18e} {:.18e}"
QUOTED = '"","a","b","c"', '"{3}",{0:.15g},{1:.15g},{2:.15g}'
CASES = {
    "Matrix of 5,000 variables": (write_matrix, (5000, 2, False), matrix, {"header": None}),
    "The same, with names and decimal commas": (write_matrix, (5000, 2, True), matrix, GERMAN),
    "Matrix of 2,500 variables, 17 digits": (write_matrix, (2500, 17, False), matrix, {"header": None}),
    "Triangle of 7,070 variables": (write_triangle, (7070,), matrix, {"names": range(7070)}),
    "10⁶ points of three inputs": (write_rows, (MILLION,), points, {}),
    "The same, with row names and decimal commas": (write_rows, (MILLION, *NAMED), points, GERMAN),
    "The same, as numpy.savetxt writes them": (write_rows, (MILLION, *NUMPY), points, SPACED),
    "The same, as R writes them": (write_rows, (MILLION, *QUOTED), points, {"index_col": 0}),
    "200,000 training rows, refused": (write_rows, (200_000,), refusal, {}),
}

if __name__ == "__main__":
    print("| Case | File, MB | Time ÷ pandas' | Peak memory, MB | pandas' peak, MB |\n|---|---|---|---|---|")
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, context.Pool(1, maxtasksperchild=1) as pool:
        path = Path(folder, "table.csv")
        for name, (write, arguments, read, options) in CASES.items():
            write(path, *arguments)
            ours, theirs = pool.apply(measure, (read, path, {})), pool.apply(measure, (peer, path, options))
            figures = f"{ours[0] / theirs[0]:.2g} | {ours[1]:,.0f} | {theirs[1]:,.0f}"
            print(f"| {name} | {path.stat().st_size / 1e6:.0f} | {figures} |", flush=True)
