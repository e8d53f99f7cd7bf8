"""The commented config that `howsaid init` prints."""

import math
import re
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from howsaid.cli.init.corpus import propose_corpus
from howsaid.cli.init.proposal import Proposal
from howsaid.cli.init.studies import list_known_speakers, propose_fusion_study, propose_pfc_study
from howsaid.cli.init.targets import find_target_columns
from howsaid.cli.init.vocabulary import classify_label_words
from howsaid.config.corpus import FORMATS, CorpusSettings
from howsaid.corpora.cells import find_name
from howsaid.corpora.pattern import Pattern
from howsaid.corpora.readers.base import load_format
from howsaid.errors import format_count, format_list

# A fold needs one speaker each for training, validation and test.
MIN_FOLD_SPEAKERS = 3
SECTION_COMMENTS = {
    "fusion": "predict a label from voice, words or both",
    "pfc": "rank acoustic features by the prosody that they carry",
}


def propose_config(path: Path) -> str:
    """Return the YAML of a config for the corpus at `path`, a directory or a table."""
    corpus, rows = propose_corpus(path)
    format_name = corpus.keys["format"]
    corpus_format = load_format(format_name)
    is_generic = "columns" in FORMATS[format_name].keys
    name = _sanitize_name(
        Path(corpus.keys["path"]).name.partition(".")[0] if is_generic else format_name
    )
    known_target = corpus_format.target_by_table.get(path.name, corpus_format.target)
    column = known_target and find_name(known_target, rows.columns)
    target = [column] if column else find_target_columns(rows)
    speaker_count = len(list_known_speakers(rows))
    speakers = f" by {format_count(speaker_count, 'speaker')}" if speaker_count else ""
    lines = [
        _format_comment(f"{format_count(len(rows), 'utterance')}{speakers}."),
        _format_comment(f"Columns: {format_list(rows.columns, limit=20)}."),
        "# Save this as config.yaml, then: howsaid check config.yaml && howsaid run config.yaml",
        "corpora:",
        *_format_corpus(name, corpus, rows),
    ]
    fusion = propose_fusion_study(name, corpus, rows, target, set(corpus_format.non_labels))
    study_name = "study" if not target else target[0] if len(target) == 1 else "ratings"
    sections = [_format_section("fusion", study_name, fusion)]
    if pfc := propose_pfc_study(name, rows, target):
        sections.append(_format_section("pfc", pfc.keys["prosody"], pfc))
    is_prosody = pfc and (
        target == ["prosody"]
        or classify_label_words(rows[pfc.keys["prosody"]].unique()) == "prosody"
    )
    if is_prosody:
        sections.reverse()
    if 0 < speaker_count < MIN_FOLD_SPEAKERS:
        lines += ["", *_describe_test_set(name, speaker_count)]
        sections = sections[:1] if is_prosody else [[], *sections[1:]]
    lines += ["", *sections[0]] if sections[0] else []
    for section in sections[1:]:
        lines += ["", "# The corpus also allows this study. To run it, remove each '# ' below."]
        lines += [f"# {line}" for line in section]
    return "\n".join(lines) + "\n"


def _format_corpus(name: str, corpus: Proposal, rows: pd.DataFrame) -> list[str]:
    if "sheet" in corpus.keys:
        corpus.comments["sheet"] = ["the largest sheet"]
    if "pattern" in corpus.keys:
        row = rows[rows["file"] != ""].iloc[0]
        fields = (f"{field}: {row[field]}" for field in Pattern(corpus.keys["pattern"]).names)
        corpus.comments["pattern"] = [f"{Path(row['file']).name} gives {format_list(fields)}"]
        if "speaker" not in rows:
            corpus.comments["pattern"].append(
                "Widths split a field that has no separator, as in {speaker:3}{label:1}*."
            )
    corpus.keys = {
        key: corpus.keys[key] for key in CorpusSettings.model_fields if key in corpus.keys
    }
    lines = _format_entry(name, corpus)
    if "file" in rows:
        lines.append("    # skip_unreadable: true  # skip missing and damaged recordings")
    return lines


def _describe_test_set(name: str, speaker_count: int) -> list[str]:
    return [
        f"# {format_count(speaker_count, 'speaker')}: too few for folds, which need "
        f"{MIN_FOLD_SPEAKERS}. Use this corpus as a test set,",
        "# by adding this to a fusion study of another corpus with the same labels:",
        f"# test_sets: {_format_value({name: {'corpus': name}})}",
    ]


def _format_section(section: str, name: str, study: Proposal) -> list[str]:
    header = f"{section}:  # {SECTION_COMMENTS[section]}"
    return [header, *_format_entry(_sanitize_name(name), study)]


def _format_entry(name: str, proposal: Proposal) -> list[str]:
    lines = [f"  {_format_value(name)}:"]
    for key, value in proposal.keys.items():
        comments = [_format_comment(comment) for comment in proposal.comments.get(key, [])]
        lines.append("  ".join([f"    {key}: {_format_value(value)}", *comments[:1]]))
        lines += [f"    {comment}" for comment in comments[1:]]
    return lines


def _format_value(value: Any) -> str:
    """Return `value` as one line of YAML."""
    options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": math.inf}
    return yaml.safe_dump([value], default_flow_style=True, **options).strip()[1:-1]


def _format_comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _sanitize_name(text: str) -> str:
    """Return `text` as a valid name of a corpus or study."""
    return re.sub(r"\W+", "_", text.lower())[:60].strip("_") or "unnamed"
