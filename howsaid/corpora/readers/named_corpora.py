"""Descriptions of published corpora, over the shared readers."""

import re
import statistics
from pathlib import Path

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.assembly import assemble_columns, get_corpus_directory
from howsaid.corpora.cells import RATER_SEPARATOR, parse_number
from howsaid.corpora.paths import find_files, make_absolute_path
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.readers.base import (
    CorpusFormat,
    CorpusKeys,
    FileListing,
    concatenate_corpora,
)
from howsaid.corpora.readers.file_name_corpus import FileNameCorpus
from howsaid.corpora.readers.manifest import read_manifest
from howsaid.corpora.splits import find_split_word, parse_split
from howsaid.corpora.tables.loading import read_table
from howsaid.corpora.templates import fill_template, read_transcript_files
from howsaid.corpora.text import read_lines
from howsaid.errors import UserError

VALENCE_LOOKUP = (
    "emotion",
    dict.fromkeys(["angry", "disgust", "fearful", "sad"], "negative")
    | dict.fromkeys(["anger", "boredom", "fear", "sadness"], "negative")
    | dict.fromkeys(["calm", "neutral"], "neutral")
    | dict.fromkeys(["happiness", "happy", "ps", "surprise", "surprised"], "positive"),
)


def _number_values(values: str) -> dict[str, str]:
    return {f"{number:02}": value for number, value in enumerate(values.split(), 1)}


def _pair_codes(codes: str, values: str | None = None) -> dict[str, str]:
    """Map each of the space-separated `codes`, in upper case, to its value, or else to itself."""
    return dict(zip(codes.upper().split(), (values or codes).split(), strict=True))


# Livingstone & Russo (2018): 24 actors say or sing two sentences in eight emotions.
RAVDESS = FileNameCorpus(
    ("03-{channel:2}-{emotion:2}-{intensity:2}-{sentence:2}-{repetition:2}-{speaker:2}",),
    speaker_regex=r"\d+",
    target="valence",
    codes={
        "channel": _number_values("speech song"),
        "emotion": _number_values("neutral calm happy sad angry fearful disgust surprised"),
        "intensity": _number_values("normal strong"),
        "sentence": _number_values("kids dogs"),
    },
    lookups={
        "valence": VALENCE_LOOKUP,
        "text": (
            "sentence",
            {"kids": "Kids are talking by the door", "dogs": "Dogs are sitting by the door"},
        ),
        "gender": ("speaker", _number_values("male female " * 12)),
    },
).create_format()

# Burkhardt et al. (2005): ten actors say ten German sentences in seven emotions.
EMODB = FileNameCorpus(
    ("{speaker:2}{sentence:3}{emotion:1}{take:1}",),
    speaker_regex=r"\d+",
    target="valence",
    codes={
        "emotion": _pair_codes(
            "W L E A F T N", "anger boredom disgust fear happiness sadness neutral"
        )
    },
    lookups={
        "valence": VALENCE_LOOKUP,
        "gender": (
            "speaker",
            _pair_codes("03 10 11 12 15 08 09 13 14 16", "male " * 5 + "female " * 5),
        ),
    },
    signature=lambda rows: all(re.fullmatch(r"[ab]\d\d", row["sentence"]) for row in rows),
    audio_directory="wav",
).create_format()

CREMAD_SENTENCES = {
    "DFA": "Don't forget a jacket",
    "IEO": "It's eleven o'clock",
    "IOM": "I'm on my way to the meeting",
    "ITH": "I think I have a doctor's appointment",
    "ITS": "I think I've seen this before",
    "IWL": "I would like a new alarm clock",
    "IWW": "I wonder what this is about",
    "MTI": "Maybe tomorrow it will be cold",
    "TAI": "The airplane is almost full",
    "TIE": "That is exactly what happened",
    "TSI": "The surface is slick",
    "WSI": "We'll stop in a couple of minutes",
}


def _average_tied_levels(cell: str) -> str:
    """Return the mean of `cell`'s levels, which are those of tied emotions and not of raters."""
    levels = [level for part in cell.split(":") if (level := parse_number(part)) is not None]
    return f"{statistics.fmean(levels):.10g}" if len(levels) > 1 else cell


def _clean_cremad_columns(raw_corpus: RawCorpus, _: CorpusSettings) -> None:
    rows = raw_corpus.rows.drop(columns="column 1", errors="ignore")
    for column in rows.filter(regex="Vote$"):
        rows[column] = rows[column].str.replace(":", RATER_SEPARATOR)
    for column in rows.filter(regex="Level$"):
        rows[column] = rows[column].map(_average_tied_levels)
    if "Sex" in rows:
        rows["gender"] = rows.pop("Sex").str.lower()
    raw_corpus.rows = rows


# Cao et al. (2014): 91 actors say twelve sentences in six emotions, which a crowd rated.
CREMAD = FileNameCorpus(
    ("{speaker:4}_{sentence:3}_{emotion:3}_{level+}",),
    speaker_regex=r"\d+",
    target="valence",
    codes={
        "emotion": _pair_codes("ANG DIS FEA HAP NEU SAD", "angry disgust fearful happy neutral sad")
    },
    lookups={"valence": VALENCE_LOOKUP, "text": ("sentence", CREMAD_SENTENCES)},
    signature=lambda rows: all(row["sentence"].upper() in CREMAD_SENTENCES for row in rows),
    audio_directory="AudioWAV",
    side_tables={
        "processedResults/summaryTable.csv": {"by": "id", "columns": {"id": "FileName"}},
        "VideoDemographics.csv": {"by": "speaker", "columns": {"speaker": "ActorID"}},
    },
    target_by_table={"summaryTable.csv": "VoiceVote"},
    add_columns=_clean_cremad_columns,
).create_format()


def _add_esd_transcripts(raw_corpus: RawCorpus, settings: CorpusSettings) -> None:
    """Read `<speaker>.txt`, whose lines hold an id, a sentence and a one-word emotion."""
    speakers, texts = set(raw_corpus.get_cells("speaker")), {}
    for file in find_files(raw_corpus.root, tuple(f"{speaker}.txt" for speaker in speakers)):
        raw_corpus.source_files.add(str(raw_corpus.root / file))
        for line in read_lines(raw_corpus.root / file, settings.encoding or "gb18030").values():
            id_, *words = line.split()
            texts[id_] = " ".join(words[:-1] or words)
    raw_corpus.set_cells("text", [texts.get(id_, "") for id_ in raw_corpus.get_cells("id")])
    raw_corpus.rows = raw_corpus.rows.drop(columns="number")


# Zhou et al. (2021): ten Mandarin and ten English speakers say 350 sentences in five emotions.
ESD = FileNameCorpus(
    ("{emotion}/{split}/{speaker:4}_{number:6}", "{emotion}/{speaker:4}_{number:6}"),
    speaker_regex=r"00[012]\d",
    target="emotion",
    codes={
        "emotion": _pair_codes("Angry Happy Neutral Sad Surprise"),
        "split": _pair_codes("train evaluation test", "train validation test"),
    },
    lookups={
        "language": ("speaker", {f"{n:04}": "zh" if n <= 10 else "en" for n in range(1, 21)}),
    },
    add_columns=_add_esd_transcripts,
).create_format()


def _add_tess_columns(raw_corpus: RawCorpus, _: CorpusSettings) -> None:
    raw_corpus.set_cells("text", [f"Say the word {word}" for word in raw_corpus.get_cells("word")])


# Pichora-Fuller & Dupuis (2020): two women say 200 words in seven emotions. One name has "OA".
TESS = FileNameCorpus(
    ("{speaker}_{word}_{emotion}",),
    speaker_regex="OAF?|YAF",
    target="emotion",
    codes={
        "speaker": _pair_codes("OAF OA YAF", "OAF OAF YAF"),
        "emotion": _pair_codes("angry disgust fear happy neutral ps sad"),
    },
    lookups={
        "valence": VALENCE_LOOKUP,
        "gender": ("speaker", _pair_codes("OAF YAF", "female " * 2)),
    },
    add_columns=_add_tess_columns,
).create_format()

SAVEE_CODES = _pair_codes("a d f h n sa su")
SAVEE_EMOTIONS = ("anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise")
# Jackson & Haq (2014): four men say 120 sentences in seven emotions.
SAVEE = FileNameCorpus(
    ("{speaker:2}_{emotion_code}{take:2}", "{speaker:2}/{emotion_code}{take:2}"),
    speaker_regex="[A-Z]{2}",
    target="emotion",
    codes={"emotion_code": SAVEE_CODES},
    lookups={
        "emotion": ("emotion_code", dict(zip(SAVEE_CODES.values(), SAVEE_EMOTIONS, strict=True))),
        "valence": VALENCE_LOOKUP,
    },
    signature=lambda rows: any(row["emotion_code"] in ("sa", "su") for row in rows),
    id_template="{speaker}_{emotion_code}{take}",
).create_format()


def _read_table(path: Path, encoding: str | None, **keys: object) -> RawCorpus:
    settings = CorpusSettings.model_validate(
        {"format": "table", "path": path, "encoding": encoding, **keys}
    )
    return assemble_columns(read_manifest(settings), settings)


MSP_LABELS_FILE = "labels_consensus.csv"
MSP_EMOTIONS = _pair_codes(
    "A C D F H N S U", "angry contempt disgust fear happy neutral sad surprise"
)


def _find_msp_directory(root: Path, *names: str) -> Path | None:
    return next((path for path in sorted(root.glob("*/")) if path.name.lower() in names), None)


def read_msp_podcast(settings: CorpusSettings) -> RawCorpus:
    """Return the consensus labels of MSP-Podcast (Lotfian & Busso, 2019) at `settings.path`."""
    root = make_absolute_path(settings.path)
    labels_path = (_find_msp_directory(root, "labels") or root) / MSP_LABELS_FILE
    audio_dir = _find_msp_directory(root, "audios", "audio") or root
    columns = {"file": "FileName", "speaker": "SpkrID"}
    raw_corpus = _read_table(labels_path, settings.encoding, audio_dir=audio_dir, columns=columns)
    if transcripts := _find_msp_directory(root, "transcripts"):
        read_transcript_files(raw_corpus, "{stem}.txt", transcripts, settings.encoding)
    raw_corpus.set_cells("split", raw_corpus.get_cells("Split_Set"))
    codes = raw_corpus.get_cells("EmoClass")
    raw_corpus.set_cells("emotion", [MSP_EMOTIONS.get(code, "") for code in codes])
    return raw_corpus


def detect_msp_podcast(listing: FileListing) -> CorpusKeys | None:
    """Return the `path` of the release whose consensus labels are in `listing`."""
    for file in listing.files:
        if file.endswith(MSP_LABELS_FILE) and "EmoClass" in read_table(listing.directory / file):
            directory = (listing.directory / file).parent
            return {
                "path": str(directory.parent if directory.name.lower() == "labels" else directory)
            }
    return None


# X is no agreement, and O is an emotion outside the list.
MSP_PODCAST = CorpusFormat(read_msp_podcast, detect_msp_podcast, "EmoClass", non_labels=("X", "O"))

MELD_TABLES = tuple(f"{split}_sent_emo.csv" for split in ("train", "dev", "test"))
MELD_STEM = "dia{Dialogue_ID}_utt{Utterance_ID}"


def _list_meld_tables(listing: FileListing) -> dict[str, Path]:
    paths = [listing.directory / file for file in listing.files if file.endswith(MELD_TABLES)]
    return {path.name.split("_")[-3]: path for path in paths}


def read_meld(settings: CorpusSettings) -> RawCorpus:
    """Return the splits of MELD (Poria et al., 2019) at `settings.path`, with or without clips."""
    root = get_corpus_directory(settings)
    if not (tables := _list_meld_tables(FileListing(make_absolute_path(settings.path)))):
        raise UserError(f"{root} holds none of {', '.join(MELD_TABLES)}. Correct `path`.")
    clips = [file for file in FileListing(root).audio_files if re.search(r"dia\d+_utt\d", file)]
    directories = sorted({str(Path(file).parent) for file in clips})
    splits = {name: parse_split(find_split_word(name) or "") for name in directories}
    parts = []
    for split, path in tables.items():
        # Clip names repeat across splits, so the directory must name the split.
        matches = [name for name in directories if splits[name] == parse_split(split)]
        matches = (
            directories
            if len(tables) == len(directories) == 1 and not any(splits.values())
            else matches
        )
        keys = {"file": MELD_STEM, "audio_dir": root / matches[0]} if matches else {}
        part = _read_table(path, settings.encoding, columns={"text": "Utterance"}, **keys)
        columns = {name: part.get_cells(name) for name in part.rows.columns}
        part.set_cells("id", fill_template(f"{split}/{MELD_STEM}", columns, "format"))
        part.set_cells("split", [split] * len(part.rows))
        parts.append(part)
    return concatenate_corpora(parts, root)


def detect_meld(listing: FileListing) -> CorpusKeys | None:
    """Return `listing.path` as `path` if it is, or holds, a table of MELD."""
    tables = list(_list_meld_tables(listing).values())
    return (
        {"path": str(listing.path)} if tables and "Dialogue_ID" in read_table(tables[0]) else None
    )


MELD = CorpusFormat(read_meld, detect_meld, "Sentiment")
