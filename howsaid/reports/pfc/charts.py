"""A feature's charts, as data that both Matplotlib and the page's script draw."""

from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Literal

from howsaid.pfc.distributions import SHARE_SCALE, Panel
from howsaid.reports.figures import COLORS
from howsaid.reports.labels import truncate_label
from howsaid.reports.pfc.findings import Findings

DIFFERENT_PROSODY_COLOR = "#333333"
# More histograms than this overlap too much, and are drawn as cumulative curves.
MAX_HISTOGRAMS = 4

Style = Literal["histogram", "cumulative", "profile"]
Curves = list[list[float]]


@dataclass(frozen=True)
class ChartLayout:
    """The parts of a chart that many features share. Stored y values are divided by `y_scale`."""

    title: str
    style: Style
    x_label: str
    y_label: str
    y_scale: int
    labels: tuple[str, ...]
    colors: tuple[str, ...]


@dataclass(frozen=True)
class Chart:
    """One panel for one feature.

    A histogram's bins, or the points of other styles, are evenly spaced over `x_range`. A class
    without values has an empty row in `curves`.
    """

    layout: ChartLayout
    x_range: list[float]
    y_range: tuple[float, float]
    curves: Curves


def build_charts(findings: Findings, feature: str) -> list[Chart]:
    """Return the charts of distances and of values by class; none if `feature` is constant."""
    distributions = findings.data["distributions"]
    if not (panels := distributions["features"].get(feature)):
        return []
    classes, distances = distributions["classes"], panels["distances"]
    layout = _build_distance_layout(tuple(classes["distances"]))
    y_range = _compute_y_range(distances["y"], from_zero=True)
    value_panels = {role: panel for role, panel in panels.items() if role != "distances"}
    return [
        Chart(layout, distances["x_range"], y_range, distances["y"]),
        *_build_value_charts(value_panels, classes, findings.kind),
    ]


@cache
def _build_distance_layout(classes: tuple[str, ...]) -> ChartLayout:
    same_labels = [f"Both {truncate_label(name)}" for name in classes] or ["Same prosody"]
    return ChartLayout(
        title="Distances between pairs",
        style="histogram",
        x_label="Distance",
        y_label="Share of pairs",
        y_scale=SHARE_SCALE,
        labels=(*same_labels, "Different prosody"),
        colors=(*COLORS[: len(same_labels)], DIFFERENT_PROSODY_COLOR),
    )


def _build_value_charts(
    panels: dict[str, Panel], classes: dict[str, list[str]], set_kind: str
) -> list[Chart]:
    kind, curves = panels["prosody"]["kind"], {role: panel["y"] for role, panel in panels.items()}
    style: Style = "histogram"
    x_label = "First principal component" if kind == "component" else "Value"
    if kind == "profile":
        style, x_label = "profile", "Syllable" if set_kind == "initial" else "Index in the vector"
    elif max(map(len, curves.values())) > MAX_HISTOGRAMS:
        style = "cumulative"
        curves = {role: list(map(_accumulate_shares, rows)) for role, rows in curves.items()}
    # With separate scales, content classes that barely differ would look far apart.
    all_curves = [row for rows in curves.values() for row in rows]
    y_range = _compute_y_range(all_curves, from_zero=style != "profile")
    return [
        Chart(
            _build_value_layout(role, style, x_label, tuple(classes[role])),
            panel["x_range"],
            y_range,
            curves[role],
        )
        for role, panel in panels.items()
    ]


@cache
def _build_value_layout(
    role: str, style: Style, x_label: str, classes: tuple[str, ...]
) -> ChartLayout:
    y_labels = {
        "histogram": "Share of utterances",
        "cumulative": "Share of utterances below",
        "profile": "Mean value",
    }
    return ChartLayout(
        title=f"Values by {role}",
        style=style,
        x_label=x_label,
        y_label=y_labels[style],
        y_scale=1 if style == "profile" else SHARE_SCALE,
        labels=tuple(map(truncate_label, classes)),
        colors=tuple(COLORS[: len(classes)]),
    )


def _accumulate_shares(shares: list[float]) -> list[float]:
    if not (total := sum(shares)):
        return []
    return [round(SHARE_SCALE * subtotal / total) for subtotal in accumulate(shares, initial=0)]


def _compute_y_range(curves: Curves, from_zero: bool) -> tuple[float, float]:
    high = max((max(row) for row in curves if row), default=0)
    if from_zero:
        return 0, round(1.05 * high) + 1
    low = min((min(row) for row in curves if row), default=0)
    margin = 0.05 * (high - low) or 1
    return low - margin, high + margin
