"""Reference values and real runs, for all tests."""

import csv
import subprocess
import sys
from pathlib import Path

import gpexp

ROOT = Path(__file__).parents[1]


def reference(name):
    with (ROOT / "tests" / "data" / f"{name}.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [{key: text if text[0].isalpha() else float(text) for key, text in row.items()} for row in rows]


def row_id(row):
    return "-".join(str(value) for value in list(row.values())[:4])


def kernel_of(row):
    if row["kernel"] == "rbf":
        return gpexp.RBF(row["lengthscale"])
    return gpexp.Matern(int(row["kernel"][-1]) - 0.5, lengthscale=row["lengthscale"])


def command(*arguments, cwd=None, module="gpexp", env=None):
    """The exit status and everything printed."""
    done = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=cwd,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    return done.returncode, done.stdout


def run(directory, *arguments, **options):
    status, output = command("run", *arguments, cwd=directory, **options)
    assert status == 0, output
    assert "Traceback" not in output
    return output


def write_config(directory, text):
    (directory / "config").mkdir(parents=True, exist_ok=True)
    (directory / "config" / "config.yaml").write_text(text)
    return directory


def jobs(output, rule):
    return output.count(f"localrule {rule}:")
