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
uv pip install --quiet --resolution lowest-direct --requirements pyproject.toml --extra cluster --extra data
uv pip install --quiet --editable ".[dev]"  # keeps what is installed
uv pip tree --depth 1 --package gpexp
exec python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder "$@"
