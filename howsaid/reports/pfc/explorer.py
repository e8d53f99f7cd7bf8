"""The data of a feature set's interactive ranking, for pfc_explorer.js."""

import math
from dataclasses import asdict
from typing import Any

from howsaid.reports.pfc.charts import ChartLayout, build_charts
from howsaid.reports.pfc.findings import Findings


def build_explorer_data(findings: Findings) -> dict[str, Any]:
    """Return the ranking and the charts of every feature in `findings`, in a compact form.

    Returns:
        `rows` in rank order, with the values of `columns`; `charts` in the same order, each as
        [index in `layouts`, x range, y range, curves]; and the `initial_rank` to select.
    """
    ranking = findings.ranking
    layouts: dict[ChartLayout, int] = {}
    charts = [
        [
            [
                layouts.setdefault(chart.layout, len(layouts)),
                chart.x_range,
                chart.y_range,
                chart.curves,
            ]
            for chart in build_charts(findings, feature)
        ]
        for feature in ranking.index
    ]
    return {
        "columns": list(ranking.columns),
        "rows": [list(map(_round_cell, row)) for row in ranking.itertuples(index=False)],
        "layouts": list(map(asdict, layouts)),
        "charts": charts,
        "initial_rank": int(findings.best_feature["rank"]),
    }


def _round_cell(cell: Any) -> Any:
    """Round a float to keep the page small, and replace NaN, which JSON cannot represent."""
    if isinstance(cell, float):
        return None if math.isnan(cell) else float(f"{cell:.6g}")
    return cell
