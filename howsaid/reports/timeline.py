"""The plot of `howsaid predict --window --plot`: predictions over time."""

from pathlib import Path

import pandas as pd

from howsaid.errors import UserError, format_list
from howsaid.reports.figures import create_figure
from howsaid.reports.fonts import apply_fallback_fonts
from howsaid.storage import write_atomically

PLOT_SUFFIXES = (".pdf", ".png", ".svg")
MAX_PANEL_COUNT = 20
LINE_STYLES = ("-", "--", ":", "-.")


def require_plot_path(path: Path) -> None:
    """Refuse a `path` whose suffix is not an image format."""
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise UserError(f"--plot: {path} must end in one of {format_list(PLOT_SUFFIXES)}.")


def write_timeline(table: pd.DataFrame, path: Path) -> None:
    """Draw the windows in `table`, with a panel for each file, and save the figure at `path`."""
    files = table.groupby("file", sort=False)
    if len(files) > MAX_PANEL_COUNT:
        raise UserError(f"--plot draws up to {MAX_PANEL_COUNT} recordings, not {len(files)}.")
    is_categorical = "predicted" in table
    prefix = "p_" if is_categorical else "predicted_"
    columns = [column for column in table if column.startswith(prefix)]
    figure = create_figure(9, 0.5 + 2.3 * len(files))
    panels = figure.subplots(len(files), squeeze=False)[:, 0]
    for axes, (name, rows) in zip(panels, files, strict=True):
        times = (rows["start"] + rows["end"]) / 2
        for index, column in enumerate(columns):
            style = LINE_STYLES[index // 10 % len(LINE_STYLES)]
            axes.plot(times, rows[column], style, marker=".", markersize=3, linewidth=1.2)
        axes.set(title=str(name), xlabel="Center of the window (s)", xlim=(0, rows["end"].max()))
        axes.set_ylabel("Probability" if is_categorical else "Prediction")
        axes.grid(axis="y")
        if is_categorical:
            axes.set_ylim(-0.02, 1.02)
    labels = [column.removeprefix(prefix) for column in columns]
    figure.legend(panels[0].lines, labels, loc="outside right upper")
    apply_fallback_fonts(figure)
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format=path.suffix[1:].lower(), dpi=150)
