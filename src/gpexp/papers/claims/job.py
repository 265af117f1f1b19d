"""Study files → the claims table, as CSV and as the opening of the report."""

import json
from pathlib import Path

from gpexp.io.atomic import replacing
from gpexp.papers.claims.table import as_html, judge
from gpexp.papers.figures.job import opened
from gpexp.plots.tables import save_table


def judge_claims(csv: str, html: str, recipe: str, *studies: str) -> None:
    targets = json.loads(Path(recipe).read_text())
    table = judge({(Path(study).parent.name, Path(study).stem): opened(study) for study in studies}, targets)
    save_table(table, Path(csv))
    with replacing(Path(html)) as temporary:
        temporary.write_text(as_html(table), encoding="ascii", errors="xmlcharrefreplace")
