"""The names in a table of the code, for the schema."""

import ast
from importlib.util import find_spec
from pathlib import Path


def names_in(module: str, table: str) -> list[str]:
    """The keys of a module's dict, read from its source, since importing it would slow every run."""
    spec = find_spec(module)
    assert spec
    assert spec.origin
    for node in ast.parse(Path(spec.origin).read_bytes()).body:
        match node:
            case ast.Assign([ast.Name(name)], ast.Dict(keys)) | ast.AnnAssign(
                ast.Name(name), _, ast.Dict(keys)
            ):
                if name == table and all(keys):
                    return [ast.literal_eval(key) for key in keys if key]
    raise LookupError(f"{module}.{table} must be a dict with each of its keys written out")
