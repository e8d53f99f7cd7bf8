"""The report job of a PFC study: its page, figures, methods text and study-level tables."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from howsaid.pfc.confounds import compute_contingency_table, find_confounds
from howsaid.pfc.design import Design
from howsaid.pfc.resampling import assign_speaker_groups
from howsaid.planning.pfc import PfcPlan
from howsaid.reports.figures import FigureWriter, open_figure_writer
from howsaid.reports.pages import get_versions, render_page
from howsaid.reports.pfc import figures
from howsaid.reports.pfc.charts import build_charts
from howsaid.reports.pfc.explorer import build_explorer_data
from howsaid.reports.pfc.findings import Findings
from howsaid.reports.pfc.methods import format_methods
from howsaid.reports.pfc.summaries import (
    find_input_warnings,
    format_nats,
    summarize_feature_set,
    summarize_study,
)
from howsaid.reports.references import write_methods
from howsaid.storage import write_csv, write_json, write_text

MAX_CONTENT_ROWS = 40
# The feature of the paper's figures 2 and 8.
PAPER_FEATURE = "f0_centroid"


def write_report(plan: PfcPlan) -> None:
    """Write the study-level files of `plan` from the findings.json of its feature sets."""
    design, directory = plan.design, plan.directory
    all_findings = [Findings.read_file(path) for path in plan.findings]
    confounds = find_confounds(design)
    warnings = [
        *confounds.values(),
        *(warning for findings in all_findings for warning in find_input_warnings(findings)),
    ]
    with open_figure_writer(directory, plan.synthetic, list(confounds)) as writer:
        sections = [_build_section(findings, design, writer) for findings in all_findings]
    headline = summarize_study(all_findings, design)
    write_csv(plan.left_out, directory / "left_out.csv")
    write_csv(_build_utterance_table(design), directory / "utterances.csv")
    write_methods(format_methods(plan, all_findings, warnings), directory)
    write_text(plan.resolved_config, directory / "config.resolved.yaml")
    write_json(
        {"finding": headline, "synthetic": plan.synthetic, "qualifiers": warnings},
        directory / "headline.json",
    )
    render_page(
        "pfc.html",
        directory / "report.html",
        plan=plan,
        design=design,
        headline=headline,
        warnings=warnings,
        content_rows=_count_content_classes(design),
        sections=sections,
        images=writer.images,
        excluded_rows=plan.left_out.to_dict("records"),
        versions=get_versions(),
        format_nats=format_nats,
    )


def _build_section(findings: Findings, design: Design, writer: FigureWriter) -> dict[str, Any]:
    """Write one feature set's figures, and return the values for pfc_set.html."""
    example = _select_example_feature(findings)
    plots: dict[str, Callable[[bool], Figure]] = {}
    if findings.kind == "layers":
        plots["layers"] = partial(figures.plot_layers, findings)
    else:
        plots["families"] = partial(figures.plot_families, findings)
    if example is not None:
        charts, title = build_charts(findings, example["feature"]), example["description"]
        plots["distances"] = partial(figures.plot_charts, charts[:1], title)
        plots["values"] = partial(figures.plot_charts, charts[1:], title)
    if len(design.prosody) > 2:
        plots["class_pairs"] = partial(figures.plot_class_pairs, findings, design.prosody)
    if findings.ranking["f1"].notna().any():
        prosody = design.known_speaker_design.prosody
        plots["agreement"] = partial(figures.plot_agreement, findings, prosody)
    for space in ("all", "top"):
        plots[f"tsne_{space}"] = partial(figures.plot_tsne, findings, space, design)
    for name, create_plot in plots.items():
        writer.add_figure(f"{findings.name}_{name}", create_plot(False), create_plot(True))
    return {
        "findings": findings,
        "summary": summarize_feature_set(findings),
        "figures": list(plots),
        "example": example,
        "explorer": build_explorer_data(findings),
    }


def _select_example_feature(findings: Findings) -> pd.Series | None:
    """Return the ranking's row for the paper's feature or the best one, unless it is constant."""
    names = [PAPER_FEATURE] * (findings.kind == "initial") + [findings.best_feature["feature"]]
    varying = findings.data["distributions"]["features"]
    return next((findings.ranking.loc[name] for name in names if name in varying), None)


def _count_content_classes(design: Design) -> list[tuple[str, list[int]]]:
    if not design.content:
        return []
    counts = compute_contingency_table(design.content, design.prosody).tolist()
    return list(zip(design.content.names, counts, strict=True))[:MAX_CONTENT_ROWS]


def _build_utterance_table(design: Design) -> pd.DataFrame:
    groups = design.expand_known_codes(assign_speaker_groups(design.known_speaker_design.speaker))
    return pd.DataFrame(
        {
            "id": design.ids,
            "speaker": design.speaker.cells,
            "prosody": design.prosody.cells,
            "content": design.content.cells if design.content else "",
            "speaker_group": pd.Series(groups + 1, dtype="Int64").where(design.has_known_speaker),
        }
    )
