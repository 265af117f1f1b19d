#!/bin/sh
# Runs the tests with the lowest versions that pyproject.toml allows, in .venv-floors.
# Arguments go to pytest. Set PYTHON to choose the interpreter: the floors have wheels for Python 3.11.
set -eu
cd "$(dirname "$0")/.."
venv="$PWD/.venv-floors"
"${PYTHON:-python3}" -m venv --clear "$venv"
export VIRTUAL_ENV="$venv" PATH="$venv/bin:$PATH"
export NUMBA_CACHE_DIR="$venv/numba"  # or the two environments' compiled code would replace each other
unset PYTHONDONTWRITEBYTECODE
python -m pip install --quiet uv
# Each floor exactly, so that one which cannot be installed beside the others is an error.
floors() {
    python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']
print('\n'.join($1).replace('>=', '=='))"
}
floors "project['dependencies']" > "$venv/floors.txt"
uv pip install --quiet --requirements "$venv/floors.txt"
# Snakemake's Slurm plugin asks for a later numpy, and would lift it and numba off their floors.
floors "sum(project['optional-dependencies'].values(), project['dependencies'])" > "$venv/floors.txt"
uv pip install --quiet --overrides "$venv/floors.txt" --editable ".[cluster,data,dev]"
uv pip tree --depth 1 --package gpexp
exec python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder "$@"
