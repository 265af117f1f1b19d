import ast
import os
import re
import subprocess
import sys

from support import ROOT, copy_of_the_source

SOURCE = ROOT / "src"


def is_module(name):
    return SOURCE.joinpath(*name.split(".")).with_suffix(".py").exists()


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = "." * node.level + (node.module or "")
            yield from (origin if is_module(origin) else f"{origin}.{alias.name}" for alias in node.names)


def test_no_import_escapes_the_fingerprint():
    """It follows neither relative imports nor names that an __init__.py passes on."""
    commands_and_exports = {*SOURCE.glob("gpexp/cli/**/*.py"), *SOURCE.glob("gpexp/__*.py")}
    escapes = {
        (path.name, name)
        for path in {*SOURCE.rglob("*.py")} - commands_and_exports
        for name in imported_by(path)
        if name.startswith(".") or (name.partition(".")[0] == "gpexp" and not is_module(name))
    }
    assert escapes == {("schema.py", "gpexp.__version__")}  # a new version alone recomputes nothing


def test_a_module_that_is_edited_before_a_worker_imports_it_is_noticed(tmp_path):
    code = """
from gpexp.pipeline.planning.fingerprint import edited, fingerprint
names = "gpexp.streams", "gpexp.words", "gpexp.checks"
fingerprint(*names, wording=False)
for name, line in zip(names, ("X = 1", "# a comment", "X = 1")):
    with open(f"src/{name.replace('.', '/')}.py", "a") as source:
        source.write(line)
import gpexp.words
print(edited(*names))
import gpexp.streams
print("gpexp.streams" in edited(*names))
"""
    env = os.environ | {"PYTHONPATH": str(copy_of_the_source(tmp_path) / "src")}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "[]\nTrue\n", done.stderr


def test_what_is_remembered_of_the_modules_changes_no_fingerprint_even_if_it_is_damaged(tmp_path):
    def found():
        code = (
            "from gpexp.pipeline.planning.fingerprint import *; print(fingerprint('gpexp.words')); remember()"
        )
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)

    fresh = found()
    (file,) = tmp_path.glob(".snakemake/*")
    assert found() == fresh
    file.write_text(re.sub(r'\["\w', '["g', file.read_text(), count=1))
    assert found() == fresh
