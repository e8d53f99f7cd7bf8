"""The report job of a fusion study: its page, figures, LaTeX files and entry in the index."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from howsaid.planning.fusion import FusionPlan
from howsaid.reports.figures import NARROW_WIDTH_INCHES, FigureWriter, open_figure_writer
from howsaid.reports.fusion import diagnostic_plots, noise_plots, score_plots, tables
from howsaid.reports.fusion.audio import publish_clips
from howsaid.reports.fusion.findings import list_findings
from howsaid.reports.fusion.latex import format_main_table
from howsaid.reports.fusion.layout import PAGE_WIDTH_INCHES
from howsaid.reports.fusion.methods import format_methods
from howsaid.reports.fusion.published import get_published_scores
from howsaid.reports.fusion.qualifiers import list_degenerate_flags, list_qualifiers
from howsaid.reports.fusion.results import MAX_PLOTTED_SYSTEM_COUNT, StudyResults
from howsaid.reports.fusion.scores import Scores, build_legend, list_score_groups
from howsaid.reports.fusion.transfer import build_transfer_table, list_matrix_rows
from howsaid.reports.fusion.wording import describe_augmentation, describe_fine_tuning
from howsaid.reports.pages import get_versions, render_page
from howsaid.reports.references import write_methods
from howsaid.storage import write_csv, write_json, write_text


def write_report(plan: FusionPlan) -> None:
    """Write the report files of `plan` from the result files in its directory."""
    directory, results = plan.directory, StudyResults.read_files(plan)
    groups, transfer = list_score_groups(results), build_transfer_table(results)
    qualifiers, flags = list_qualifiers(results), list_degenerate_flags(results)
    phrases = [qualifier.phrase for qualifier in qualifiers]
    findings = [paragraph for scores in groups for paragraph in list_findings(scores)]
    with open_figure_writer(directory, False, phrases) as writer:
        _add_study_figures(writer, results)
        for scores in groups:
            _add_score_figures(writer, scores, transfer)
    write_text(format_main_table(groups, qualifiers), directory / "table.tex")
    write_methods(format_methods(results, qualifiers), directory)
    write_text(plan.resolved_config, directory / "config.resolved.yaml")
    write_csv(plan.left_out, directory / "left_out.csv")
    headline = {
        "finding": "\n".join(findings),
        "qualifiers": [*(qualifier.text for qualifier in qualifiers), *flags],
        "matrix_rows": [
            row | {"qualifiers": phrases}
            for scores in groups
            for row in ([] if transfer is None else list_matrix_rows(scores, transfer))
        ],
    }
    write_json(headline, directory / "headline.json")
    errors = results.details["errors"][results.ranking[0]]
    clips = {error["id"]: plan.clips[error["id"]] for error in errors if error["id"] in plan.clips}
    render_page(
        "fusion.html",
        directory / "report.html",
        plan=plan,
        study=plan.study,
        results=results,
        details=results.details,
        groups=groups,
        findings=findings,
        qualifiers=qualifiers,
        flags=flags,
        legend=build_legend(groups),
        published=get_published_scores(plan),
        transfer=transfer,
        images=writer.images,
        max_plotted_count=MAX_PLOTTED_SYSTEM_COUNT,
        max_speaker_count=score_plots.MAX_SPEAKER_COUNT,
        max_point_count=score_plots.MAX_POINT_COUNT,
        audits=[tables.build_audit_tables(scores) for scores in groups],
        chosen=tables.count_chosen_values(results),
        systems_without_residual=tables.list_systems_without_residual(results),
        selected_features=tables.rank_selected_features(results),
        errors=errors,
        audio_sources=publish_clips(clips, directory, plan.study.settings.bundle_audio),
        inputs=_list_distinct_inputs(results),
        versions=get_versions() | results.library_versions,
        describe_augmentation=describe_augmentation,
        describe_fine_tuning=describe_fine_tuning,
    )


def _add_responsive_figure(
    writer: FigureWriter, name: str, plot: Callable[[float], Figure]
) -> None:
    """Add the figure that `plot` draws for a given width, and a narrow one if that differs."""
    figure = plot(PAGE_WIDTH_INCHES)
    is_wide = figure.get_figwidth() > NARROW_WIDTH_INCHES
    writer.add_figure(name, figure, plot(NARROW_WIDTH_INCHES) if is_wide else None)


def _add_study_figures(writer: FigureWriter, results: StudyResults) -> None:
    if results.target.is_categorical:
        _add_responsive_figure(
            writer, "confusion", partial(diagnostic_plots.plot_confusion, results)
        )
        _add_responsive_figure(
            writer, "calibration", partial(diagnostic_plots.plot_calibration, results)
        )
    if len(results.tables["learning_curves"]):
        key = results.metric_key
        for name, column, label in (
            (key, f"validation_{key}", f"Validation {results.metric_label}"),
            ("loss", "loss", "Training loss"),
        ):
            plot = partial(diagnostic_plots.plot_learning_curves, results, column, label)
            _add_responsive_figure(writer, f"learning_{name}", plot)


def _add_score_figures(writer: FigureWriter, scores: Scores, transfer: pd.DataFrame | None) -> None:
    results, suffix = scores.results, scores.figure_suffix
    for name, plot, is_applicable in (
        ("methods", score_plots.plot_systems, True),
        ("scatter", score_plots.plot_predictions, not results.target.is_categorical),
        ("noise", noise_plots.plot_feature_noise, len(results.tables["noise"]) > 0),
        ("robustness", noise_plots.plot_robustness, len(results.tables["robustness"]) > 0),
    ):
        if is_applicable:
            _add_responsive_figure(writer, name + suffix, partial(plot, scores))
    writer.add_figure(f"speakers{suffix}", score_plots.plot_speakers(scores))
    if transfer is not None:
        writer.add_figure(f"transfer{suffix}", score_plots.plot_transfer(scores, transfer))


def _list_distinct_inputs(results: StudyResults) -> list[dict[str, Any]]:
    systems = results.details["systems"].values()
    inputs = [entry for system in systems for entry in system["inputs"].values()]
    return [entry for index, entry in enumerate(inputs) if entry not in inputs[:index]]
