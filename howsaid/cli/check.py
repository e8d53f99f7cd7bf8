"""`howsaid check`: what a config would run, and everything that is wrong with it."""

from pathlib import Path

import pandas as pd

from howsaid.corpora.speakers import is_unknown_speaker
from howsaid.corpora.unused_files import describe_unused_files
from howsaid.errors import UserError, format_count, format_list
from howsaid.features.vocabulary import select_vectors
from howsaid.integrity import is_intact
from howsaid.planning.corpus import CorpusPlan
from howsaid.planning.fusion import FusionPlan
from howsaid.planning.project import open_project, plan_valid_entries
from howsaid.runtime.progress import estimate_remaining_seconds, format_duration

MAX_SPEAKERS = 40


def check_config(file: Path) -> None:
    """Describe the config `file`'s corpora and studies, or raise a UserError with its problems."""
    with open_project(file) as config:
        project, problems = plan_valid_entries(config)
        for name, corpus in project.corpora.items():
            _print_section(
                f"Corpus {name}",
                [*_describe_corpus(corpus), *describe_unused_files(corpus.corpus, config.cache)],
            )
        for name, fusion in project.fusion.items():
            lines = [*fusion.summary, *fusion.warnings, *fusion.notes]
            try:
                lines += _describe_coverage(fusion)
            except UserError as error:
                problems.append(f"fusion.{name}: {error}")
            _print_section(f"Fusion study {name}", [*lines, *_describe_speakers(fusion)])
        for name, pfc in project.pfc.items():
            _print_section(f"PFC study {name}", pfc.summary)
        if problems:
            raise UserError(*problems)
        remaining_seconds = estimate_remaining_seconds(project, project.cache_paths)
    print(
        "No problem found. Features and training still to do: very roughly "
        f"{format_duration(remaining_seconds)} on one core."
    )


def _print_section(title: str, lines: list[str]) -> None:
    print(title, *(f"  {line}" for line in lines), "", sep="\n")


def _describe_corpus(plan: CorpusPlan) -> list[str]:
    corpus = plan.corpus
    speakers = sorted(s for s in set(corpus.rows["speaker"]) if not is_unknown_speaker(s))
    hours = sum(clip.seconds for clip in corpus.clips.values()) / 3600
    lines = [
        f"{format_count(len(corpus.rows), 'utterance')}: {len(corpus.clips):,} with audio "
        f"({hours:.2f} hours), {len(plan.texts.given):,} with text",
        f"{format_count(len(speakers), 'speaker')}: {format_list(speakers)}",
        f"Columns: {format_list(corpus.rows.columns, limit=30)}",
    ]
    if len(corpus.skipped):
        reasons = (f"{name} ({reason})" for name, reason in corpus.skipped.to_numpy())
        lines.append(f"{len(corpus.skipped):,} skipped: {format_list(reasons, limit=5)}")
    return [*lines, *corpus.notes]


def _describe_coverage(plan: FusionPlan) -> list[str]:
    """Read the word vectors into the cache, where the run will find them."""
    utterances, lines = plan.study.utterances, []
    for spec in (spec for spec in utterances.sources if spec.word_vectors):
        if not all(map(is_intact, utterances.list_transcript_files())):
            return ["Word coverage will be known after transcription."]
        vocabularies = utterances.list_vocabularies([spec])
        for vocabulary in (v for v in vocabularies if not is_intact(v.path)):
            select_vectors(vocabulary)
        coverage = utterances.load_word_vectors(spec).compute_coverage(utterances.read_texts())
        unknown = format_list(word for word, _ in coverage["unknown"][:10])
        lines.append(
            f"Word coverage: {coverage['share_known']:.0%} of {coverage['tokens']:,} words"
            + (f" ({subword:.0%} by subwords)" if (subword := coverage["share_subword"]) else "")
            + (f"; commonest unknown: {unknown}" if unknown else "")
        )
    return lines


def _describe_speakers(plan: FusionPlan) -> list[str]:
    target, utterances = plan.study.target, plan.study.utterances
    labels = pd.DataFrame(utterances.labels.values, columns=list(target.names))
    groups = labels.groupby(utterances.rows["speaker"].to_numpy())
    table = groups.sum().round().astype(int) if target.is_categorical else groups.mean().round(2)
    largest = table.loc[groups.size().nlargest(MAX_SPEAKERS).index].sort_index()
    heading = "Classes by speaker" if target.is_categorical else "Mean label by speaker"
    subset = f", for the {MAX_SPEAKERS} with most rows" if len(largest) < len(table) else ""
    return [f"{heading}{subset}:", *largest.to_string().splitlines()]
