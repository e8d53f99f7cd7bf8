"""Sentences that summarize a study's results."""

from howsaid.errors import format_list
from howsaid.pfc.design import Design
from howsaid.reports.labels import isolate_label
from howsaid.reports.pages import format_score
from howsaid.reports.pfc.findings import Findings


def format_nats(value: float) -> str:
    """Format the score `value` with more decimals the smaller it is.

    >>> [format_nats(value) for value in (3.4631, 0.3456, 0.00623, 0)]
    ['3.46', '.346', '.0062', '.0000']
    """
    return format_score(value, 2 if value >= 1 else 3 if value >= 0.01 else 4)


def summarize_study(all_findings: list[Findings], design: Design) -> str:
    """Return the headline for the feature sets `all_findings` and the classes of `design`."""
    names = [isolate_label(name) for name in design.prosody.names]
    task = " from ".join(names) if len(names) == 2 else f"the {len(names)} prosody classes apart"
    total_count = sum(len(findings.ranking) for findings in all_findings)
    count = sum(len(findings.prosodic_features) for findings in all_findings)
    if not count:
        return f"No feature, of {total_count:,}, tells {task} well enough to count as prosodic."
    best_set = max(
        (findings for findings in all_findings if len(findings.prosodic_features)),
        key=lambda findings: findings.best_feature["pfc"],
    )
    if best_set.kind == "layers":
        return f"In {isolate_label(best_set.name)}, {_summarize_layers(best_set)}."
    best = best_set.best_feature
    family = f"{isolate_label(best['family'])} family, " if len(best_set.families) > 1 else ""
    return (
        f"The feature that best tells {task} is “{isolate_label(best['description'])}” "
        f"({family}{isolate_label(best_set.name)} set, PFC {format_nats(best['pfc'])}). "
        f"In all, {count:,} of {total_count:,} features count{'s' * (count == 1)} as prosodic."
    )


def summarize_feature_set(findings: Findings) -> str:
    """Return sentences on the best features in `findings`, and on their held-out performance."""
    best, threshold = findings.best_feature, format_nats(findings.data["threshold"])
    best_text = f"“{isolate_label(best['description'])}” ({format_nats(best['pfc'])})"
    if not len(findings.prosodic_features):
        return f"No feature is prosodic. The threshold is {threshold}, and the best is {best_text}."
    if findings.kind == "layers":
        sentences = [f"{_summarize_layers(findings).capitalize()}."]
    else:
        top = findings.prosodic_features.head(20)
        family_sizes = top["family"].value_counts()
        sentences = [f"The best feature is {best_text}."]
        if len(findings.families) > 1 and family_sizes.iloc[0] > 1:
            count = "all" if len(family_sizes) == 1 else family_sizes.iloc[0]
            sentences.append(
                f"Of the {len(top)} best prosodic features, {count} are in the "
                f"{isolate_label(family_sizes.index[0])} family."
            )
    held_out, top_count = findings.data["held_out"], findings.data["top"]
    if held_out and top_count < len(findings.ranking):
        top_uar, all_uar = (
            format_score(held_out["uar"][space]["prosody"], 2) for space in ("top", "all")
        )
        sentences.append(
            f"On speakers held out of the selection, prosody is recognized with a UAR of {top_uar} "
            f"from the top {top_count}, and {all_uar} from all {len(findings.ranking):,}."
        )
    return " ".join(sentences)


def _summarize_layers(findings: Findings) -> str:
    best, ranking = findings.best_feature, findings.ranking
    parts = [f"{best['description']} carries the most prosody ({format_nats(best['pfc'])})"]
    for column, subject in {"content_pfc": "content", "speaker_pfc": "of the speaker"}.items():
        if ranking[column].notna().any():
            layer = ranking.loc[ranking[column].idxmax()]
            parts.append(
                f"{layer['description']} the most {subject} ({format_nats(layer[column])})"
            )
    return ", ".join(parts).lower()


def find_input_warnings(findings: Findings) -> list[str]:
    """Return warnings on utterances whose input to the feature set `findings` was incomplete."""
    source, warnings = findings.data["source"], []
    if unmatched_ids := source.get("unmatched"):
        examples = format_list(map(isolate_label, unmatched_ids), limit=3)
        warnings.append(
            f"The table {isolate_label(findings.name)} has no row for {len(unmatched_ids):,} of "
            f"the utterances ({examples}). Its features are missing for those."
        )
    if fallback_count := source.get("origins", {}).get("nuclei_despite_textgrid"):
        warnings.append(
            f"For {fallback_count:,} of the utterances, the TextGrid marks no syllables, so they "
            "were detected in the audio. To use the TextGrid, name its interval tier “syllables”."
        )
    return warnings
