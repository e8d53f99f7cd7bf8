"""The fusion and PFC studies that a corpus allows."""

import re
from pathlib import Path

import pandas as pd

from howsaid.cli.init.corpus import list_candidate_columns
from howsaid.cli.init.proposal import REQUIRED, Proposal, describe_candidates
from howsaid.cli.init.targets import propose_target
from howsaid.cli.init.vocabulary import find_role_headers, has_repeated_values, is_numeric
from howsaid.corpora.assembly import get_corpus_directory
from howsaid.corpora.cells import RATER_SEPARATOR
from howsaid.corpora.speakers import is_unknown_speaker

SPEECH_MODEL = "openai/whisper-small"
SPEECH_MODEL_COMMENTS = (
    "a 970 MB download, once; about 0.06 core-seconds a second of audio",
    "`mfb`, the paper's filterbanks, needs no download and is far less accurate.",
)
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WORD_VECTOR_FILE = re.compile(r"(\w.*\.vec|(glove|word_?vectors|word2vec).*\.(txt|bin))(\.gz)?")
MAX_SPEAKER_FOLDS = 12


def list_known_speakers(rows: pd.DataFrame) -> list[str]:
    """Return the distinct speakers of `rows` that identify one person."""
    speakers = rows["speaker"].unique() if "speaker" in rows else []
    return [speaker for speaker in speakers if speaker and not is_unknown_speaker(speaker)]


def propose_fusion_study(
    corpus_name: str, corpus: Proposal, rows: pd.DataFrame, target: list[str], non_labels: set[str]
) -> Proposal:
    """Return the keys of a fusion study.

    Args:
        corpus_name: The corpus's key under `corpora`.
        corpus: Its keys.
        rows: Its rows.
        target: The columns to predict; empty if they are not established.
        non_labels: Values of the target whose rows are excluded.
    """
    study = Proposal({"corpus": corpus_name})
    if target:
        propose_target(study, rows, target)
        rows = rows[(rows[target] != "").any(axis=1)]
        if excluded := non_labels.intersection(labels := rows[target[0]].unique()):
            where = {target[0]: sorted(set(labels) - excluded)}
            study.set_key("where", where, f"{' and '.join(sorted(excluded))}: not a class")
    else:
        candidates = describe_candidates(list_candidate_columns(rows))
        candidates = candidates or ["  none; the corpus's `join` can add a table of labels"]
        study.set_key("target", REQUIRED, "the column to predict; candidates:", *candidates)
    if "file" in rows or "file" in corpus.keys:
        study.set_key("acoustic_features", SPEECH_MODEL, *SPEECH_MODEL_COMMENTS)
        if "text" in rows:
            study.comments["acoustic_features"].append(
                f"To use the words too, add `lexical_features: {TEXT_MODEL}` or `word_vectors`."
            )
    elif vectors := _find_word_vectors(get_corpus_directory(corpus.build_settings())):
        study.set_key("word_vectors", str(vectors), f"or `lexical_features: {TEXT_MODEL}`")
    else:
        study.set_key("lexical_features", TEXT_MODEL, "a 90 MB download; or set `word_vectors`")
    _propose_folds(study, rows, is_speaker_pending="speaker" in corpus.keys.get("columns", {}))
    return study


def _find_word_vectors(directory: Path) -> Path | None:
    paths = [path for path in directory.iterdir() if WORD_VECTOR_FILE.fullmatch(path.name)]
    return paths[0] if len(paths) == 1 else None


def _propose_folds(study: Proposal, rows: pd.DataFrame, is_speaker_pending: bool) -> None:
    speakers = list_known_speakers(rows)
    has_split = "split" in rows and {"train", "test"} <= set(rows["split"].unique())
    comments = []
    if "split" in rows and "speaker" not in rows and not is_speaker_pending:
        study.set_key("folds", "split", "the corpus has no speakers to make folds of")
        study.set_key(
            "allow_speaker_overlap",
            REQUIRED,
            "true accepts that a voice may be in both training and test data",
            "If you know the speakers, add them to the corpus with `join`, and delete this key.",
        )
        return
    if has_split and speakers:
        assigned = rows[(rows["split"] != "") & (rows["speaker"] != "")]
        split_counts = assigned.groupby("speaker")["split"].nunique()
        if split_counts.max() == 1 and set(split_counts.index) <= set(speakers):
            study.set_key("folds", "split", "the corpus's own, which separates its speakers")
            return
        comments = [
            "The corpus's own split has shared or unknown speakers: `folds: split` needs "
            "`allow_speaker_overlap: true`."
        ]
    if len(speakers) > MAX_SPEAKER_FOLDS:
        study.set_key("folds", 5, "groups of speakers; `speaker` makes a fold of each", *comments)
    else:
        study.set_key("folds", "speaker", "one fold a speaker; or a number of groups", *comments)


def propose_pfc_study(corpus_name: str, rows: pd.DataFrame, target: list[str]) -> Proposal | None:
    """Return a PFC study of `corpus_name`, if `target` or a label of `rows` has one class a row."""
    categories = [
        name
        for name in [*find_role_headers("label", rows.columns), *target]
        if has_repeated_values(rows[name].tolist())
        and not is_numeric(rows[name].unique())
        and not rows[name].str.contains(RATER_SEPARATOR, regex=False).any()
    ]
    if not categories or "file" not in rows:
        return None
    study = Proposal({"corpus": corpus_name})
    prosody = next((name for name in categories if name != "valence"), categories[0])
    study.set_key("prosody", prosody, "the column of prosody classes")
    for name in find_role_headers("content", rows.columns):
        if has_repeated_values(rows[name].tolist()):
            study.set_key("content", name, "the column that identifies what is said")
            break
    else:
        study.comments["prosody"].append("Add `content`, the column that identifies what is said.")
    return study
