"""Every claim with its verdict."""

import html
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from gpexp.papers.claims import atiya, opper_vivarelli
from gpexp.papers.claims.claim import Claim, UntestableError

SOURCES = {"Opper & Vivarelli (1998)": opper_vivarelli.CLAIMS, "Atiya (2011)": atiya.CLAIMS}
_COLUMNS = ["source", "place", "claim", "verdict", "quantity", "value", "margin", "remark", "studies"]
_COLOURS = {"holds": "#00664a", "does not hold": "#b34700", "not testable": "#666666"}


def judge(studies: Mapping[tuple[str, str], xr.Dataset]) -> pd.DataFrame:
    rows = [
        {"source": source, "place": claim.place, "claim": claim.text, "verdict": "not testable"}
        | {"studies": " ".join(name for _, name in claim.studies)}
        | _outcome(claim, studies)
        for source, claims in SOURCES.items()
        for claim in claims
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _outcome(claim: Claim, studies: Mapping[tuple[str, str], xr.Dataset]) -> dict[str, Any]:
    if isinstance(claim.test, str):
        return {"remark": claim.test}
    if missing := [name for kind, name in claim.studies if (kind, name) not in studies]:
        return {"remark": f"the study {missing[0]} has not been run"}
    try:
        holds, *measured = claim.test(*(studies[key] for key in claim.studies))
    except (KeyError, UntestableError):  # a user may have changed the published settings
        return {"remark": "the study lacks the settings that this needs"}
    finding = dict(zip(("quantity", "value", "margin", "remark"), measured, strict=True))
    if not math.isfinite(finding["value"] + finding["margin"]):  # type: ignore[operator]
        return {"remark": "the study is too small to give an uncertainty"}
    return finding if holds is None else finding | {"verdict": "holds" if holds else "does not hold"}


def _figure(value: float, margin: float) -> str:
    digits = min(max(1 - math.floor(math.log10(margin or 1e-9)), 0), 5)
    return f"{value:.{digits}f} ± {margin:.2g}".replace("-", "−")


def as_html(table: pd.DataFrame) -> str:
    lines = []
    for source, rows in table.groupby("source", sort=False):
        lines.append(f"<tr><th>{html.escape(source)}</th><th>Verdict</th><th>Measured (± 95%)</th></tr>")
        for row in rows.itertuples():
            measured = (
                ""
                if math.isnan(row.value)
                else f"<b>{_figure(row.value, row.margin)}</b>: {html.escape(row.quantity)}<br>"
            )
            lines.append(
                f"<tr><td>{html.escape(row.claim)} <small>({html.escape(row.place)})</small></td>"
                f'<td class="verdict" style="color: {_COLOURS[row.verdict]}">{row.verdict}</td>'
                f"<td>{measured}<small>{html.escape(row.remark)}</small></td></tr>"
            )
    return '<table id="claims">\n{}\n</table>\n'.format("\n".join(lines))
