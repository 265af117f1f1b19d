#!/bin/sh
# Runs every target of the published config, and replaces published/ with its figures and tables.
# Finished cells in results/ are reused. Arguments go to `gpexp run`.
set -eu
cd "$(dirname "$0")/.."
./run.sh all million bessel mismatch estimators classifier comparison "$@"
rm -rf published/figures published/tables
.venv/bin/python - <<'END'
import shutil
from pathlib import Path

from gpexp.pipeline.config import loading
from gpexp.pipeline.planning.plan import Plan

plan = Plan(loading.load(loading.default_files(None)).studies)
for target in (None, *plan.targets):
    for file in map(Path, plan.outputs(target)):
        if file.parent.name in ("figures", "tables"):
            (folder := Path("published", file.parent.name)).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder)
END
