"""Every claim with its verdict."""

import html
import math
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from gpexp.papers.claims import atiya, opper_vivarelli
from gpexp.papers.claims.claim import Claim, UntestableError

SOURCES = {"Opper & Vivarelli (1998)": opper_vivarelli.CLAIMS, "Atiya (2011)": atiya.CLAIMS}
_COLUMNS = ["source", "place", "claim", "verdict", "quantity", "value", "margin", "remark", "studies"]
_COLOURS = {"holds": "#00664a", "does not hold": "#b34700", "not testable": "#666666", "not run": "#0055a0"}
# Roughly how long the targets of the published config take on two cores, and the studies that have one.
_MINUTES = {None: 10, "million": 4, "bessel": 1, "classifier": 6, "comparison": 15}
_PUBLISHED_TARGETS = {
    "million": "million",
    "bessel_million": "bessel",
    "markov_probit": "classifier",
    "comparison": "comparison",
}

Studies = Mapping[tuple[str, str], xr.Dataset]
Targets = Mapping[str, str | None]  # of the studies in the config, by "kind/name"


def judge(studies: Studies, targets: Targets) -> pd.DataFrame:
    rows = [
        {"source": source, "place": claim.place, "claim": claim.text, "verdict": "not testable"}
        | {"studies": " ".join(name for _, name in claim.studies)}
        | _outcome(claim, studies, targets)
        for source, claims in SOURCES.items()
        for claim in claims
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _outcome(claim: Claim, studies: Studies, targets: Targets) -> dict[str, Any]:
    if isinstance(claim.test, str):
        return {"remark": claim.test}
    if missing := [key for key in claim.studies if key not in studies]:
        return {"verdict": "not run", "remark": _how_to_run(missing, targets)}
    try:
        holds, *measured = claim.test(*(studies[key] for key in claim.studies))
    except (KeyError, UntestableError):  # a user may have changed the published settings
        return {"remark": "the study lacks the settings that this needs"}
    finding = dict(zip(("quantity", "value", "margin", "remark"), measured, strict=True))
    if not math.isfinite(finding["value"] + finding["margin"]):  # type: ignore[operator]
        return {"remark": "the study is too small to give an uncertainty"}
    return finding if holds is None else finding | {"verdict": "holds" if holds else "does not hold"}


def _how_to_run(missing: list[tuple[str, str]], targets: Targets) -> str:
    published = {key: _PUBLISHED_TARGETS.get(key[1]) for key in missing}
    needed = dict.fromkeys(targets.get("/".join(key), target) or "all" for key, target in published.items())
    command = "gpexp run" + ("" if [*needed] == ["all"] else "".join(f" {target}" for target in needed))
    minutes = sum(_MINUTES[target] for target in {*published.values()})
    absent = ", ".join(".".join(key) for key in missing if "/".join(key) not in targets)
    first = f"copy {absent} from the published config, then " if absent else ""
    return f"{first}run `{command}`: about {minutes} minutes on two cores, at the published size"


def _figure(value: float, margin: float) -> str:
    digits = min(max(1 - math.floor(math.log10(margin or 1e-9)), 0), 5)
    return f"{value:.{digits}f} ± {margin:.2g}".replace("-", "−")


def _with_code(remark: str) -> str:
    return re.sub("`(.*?)`", r"<code>\1</code>", html.escape(remark))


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
                f"<td>{measured}<small>{_with_code(row.remark)}</small></td></tr>"
            )
    return '<table id="claims">\n{}\n</table>\n'.format("\n".join(lines))
