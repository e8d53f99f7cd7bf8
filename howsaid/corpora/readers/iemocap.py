"""IEMOCAP (Busso et al., 2008): ten actors in five sessions of dialogs, rated turn by turn."""

import re
from pathlib import Path

import pandas as pd

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.cells import RATER_SEPARATOR, parse_number
from howsaid.corpora.paths import require_directory
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.readers.base import CorpusFormat, CorpusKeys, FileListing
from howsaid.corpora.text import read_text
from howsaid.errors import UserError, format_count

EMOTIONS = {
    "ang": "angry",
    "dis": "disgust",
    "exc": "excited",
    "fea": "fearful",
    "fru": "frustrated",
    "hap": "happy",
    "neu": "neutral",
    "oth": "other",
    "sad": "sad",
    "sur": "surprised",
    "xxx": "",
}
SCALES = {"val": "valence", "act": "arousal", "dom": "dominance"}
GENDERS = {"F": "female", "M": "male"}

# The letter after the session says who wore the markers; the last one says who speaks.
TURN = r"(?P<id>(?P<dialog>(?P<session>Ses\d\d)[FM]_\w+)_(?P<letter>[FM])\d+)"
TURN_HEADER = re.compile(rf"\[[^\]]*\]\s+{TURN}\s+(?P<emotion>\w+)")
# Outside raters only: A-F and A-M lines are the actors' ratings of themselves.
RATINGS = re.compile(r"A-E\d*:\s*val([^;]*);\s*act([^;]*);\s*dom([^;]*)")
TRANSCRIPT = re.compile(rf"^[ \t]*{TURN}[ \t]*\[[^\]\n]*\]:(?P<text>.*)", re.MULTILINE)
TAG = re.compile(r"\[[^\]]*\]")


def _find_label_files(root: Path) -> list[Path]:
    """Return the dialogs' label files under `root`, without macOS's `._` files."""
    return sorted(root.glob("Session*/dialog/EmoEvaluation/Ses*.txt"))


def read_iemocap(settings: CorpusSettings) -> RawCorpus:
    """Return a row for each labeled turn of the release at `settings.path`."""
    root = require_directory(settings.path)
    dialogs = _find_label_files(root)
    if not dialogs:
        raise UserError(
            f"{root} has no Session1/dialog/EmoEvaluation/Ses*.txt. "
            "Set `path` to the directory that holds Session1 to Session5."
        )
    raw_corpus = RawCorpus(pd.DataFrame(), root)
    turns = []
    for labels in dialogs:
        try:
            turns += _read_dialog(labels, settings.encoding, raw_corpus)
        except UserError as error:
            raw_corpus.problems += error.problems
    if not turns:
        raise UserError(*raw_corpus.problems)
    raw_corpus.rows = pd.DataFrame(turns, index=[turn["id"] for turn in turns], dtype="str")
    raw_corpus.notes.append(
        f"Found {format_count(len(turns), 'turn')} in {format_count(len(dialogs), 'dialog')}."
    )
    if blank_count := sum(not turn["text"].strip() for turn in turns):
        raw_corpus.notes.append(
            f"No transcript, or only a tag, in {format_count(blank_count, 'turn')}."
        )
    _join_ratings(raw_corpus)
    return raw_corpus


def _read_dialog(labels: Path, encoding: str | None, raw_corpus: RawCorpus) -> list[dict[str, str]]:
    session_directory = labels.parents[2]
    transcript = session_directory / "dialog" / "transcriptions" / labels.name
    lines = "\n".join(read_text(transcript, encoding).splitlines()) if transcript.exists() else ""
    texts = {line["id"]: TAG.sub(" ", line["text"]) for line in TRANSCRIPT.finditer(lines)}
    raw_corpus.source_files |= {str(labels), str(transcript)}
    turns = _parse_labels(read_text(labels, encoding), str(labels))
    for turn in turns:
        turn["text"] = texts.pop(turn["id"], "")
        turn["file"] = f"{session_directory.name}/sentences/wav/{turn['dialog']}/{turn['id']}.wav"
    raw_corpus.skipped += [(id_, "it has a transcript but no labels") for id_ in texts]
    return turns


def _parse_labels(text: str, source: str) -> list[dict[str, str]]:
    """Return a row for each turn in `text`, the content of the label file `source`."""
    turns: list[dict[str, str]] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line.startswith(("[", "A-E")):
            continue
        if header := TURN_HEADER.match(line):
            turns.append(_build_turn_row(header))
        elif turns and (ratings := RATINGS.match(line)):
            for scale, value in zip(SCALES.values(), ratings.groups(), strict=True):
                turns[-1][scale] += RATER_SEPARATOR + value.strip()
        else:
            raise UserError(
                f"{source}, line {number}: {line[:60]!r} is neither a turn's header nor its "
                "ratings. Restore the file from the release."
            )
    if not turns:
        raise UserError(f"{source} holds no turns. Restore the file from the release.")
    return turns


def _build_turn_row(header: re.Match[str]) -> dict[str, str]:
    return {
        "id": header["id"],
        "speaker": header["session"] + header["letter"],
        "session": header["session"],
        "gender": GENDERS[header["letter"]],
        "dialog": header["dialog"],
        "scripted": "true" if "_script" in header["dialog"] else "false",
        "emotion": EMOTIONS.get(header["emotion"], header["emotion"]),
        **dict.fromkeys(SCALES.values(), ""),
    }


def _join_ratings(raw_corpus: RawCorpus) -> None:
    """Drop blank ratings, and clip the others to the range 1-5."""
    clipped_count = 0
    for scale in SCALES.values():
        joined = {}
        for cell, count in raw_corpus.rows[scale].value_counts().items():
            numbers = map(parse_number, cell.split(RATER_SEPARATOR))
            values = [value for value in numbers if value is not None]
            clipped_count += count * sum(not 1 <= value <= 5 for value in values)
            joined[cell] = RATER_SEPARATOR.join(f"{min(max(value, 1), 5):g}" for value in values)
        raw_corpus.set_cells(scale, [joined[cell] for cell in raw_corpus.get_cells(scale)])
    if clipped_count:
        raw_corpus.notes.append(
            f"Moved {format_count(clipped_count, 'rating')} outside 1-5 to the nearest end."
        )


def detect_iemocap(listing: FileListing) -> CorpusKeys | None:
    """Return the `path` of a release that is `listing.path` or its `IEMOCAP*` child."""
    roots = [listing.path, *sorted(listing.path.glob("IEMOCAP*"))]
    return next(({"path": str(root)} for root in roots if _find_label_files(root)), None)


IEMOCAP = CorpusFormat(read_iemocap, detect_iemocap)
