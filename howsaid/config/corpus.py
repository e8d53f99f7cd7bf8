"""The `corpora` section, and the registry of corpus formats."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from howsaid.config.base import ANY_CASE, DISTINCT, LISTED, Integer, Settings, UserPath


class FormatSpec(NamedTuple):
    reference: str
    """A `CorpusFormat`, as `module:NAME` within `howsaid.corpora.readers`."""
    keys: tuple[str, ...] = ()
    """The format-specific keys that have an effect."""


NAMING_KEYS = ("columns", "pattern")
MANIFEST_KEYS = (*NAMING_KEYS, "tables", "audio_dir", "encoding")
# `howsaid init` proposes the first format that detects its layout.
FORMATS = {
    "audformat": FormatSpec("audformat:AUDFORMAT", (*NAMING_KEYS, "tables")),
    "iemocap": FormatSpec("iemocap:IEMOCAP", ("encoding",)),
    "msp_podcast": FormatSpec("named_corpora:MSP_PODCAST", ("encoding",)),
    "meld": FormatSpec("named_corpora:MELD", ("encoding",)),
    "ravdess": FormatSpec("named_corpora:RAVDESS"),
    "emodb": FormatSpec("named_corpora:EMODB"),
    "cremad": FormatSpec("named_corpora:CREMAD", ("encoding",)),
    "esd": FormatSpec("named_corpora:ESD", ("encoding",)),
    "tess": FormatSpec("named_corpora:TESS"),
    "savee": FormatSpec("named_corpora:SAVEE"),
    "lhotse": FormatSpec("lhotse:LHOTSE", MANIFEST_KEYS),
    "kaldi": FormatSpec("kaldi:KALDI", MANIFEST_KEYS),
    "table": FormatSpec("manifest:TABLE", (*MANIFEST_KEYS, "sheet", "file", "time_unit")),
    "textgrid": FormatSpec("textgrid:TEXTGRID", (*NAMING_KEYS, "tiers", "encoding")),
    "elan": FormatSpec("elan:ELAN", (*NAMING_KEYS, "tiers", "encoding")),
    "audacity": FormatSpec("audacity:AUDACITY", (*NAMING_KEYS, "encoding")),
    "folder": FormatSpec("directory:DIRECTORY", NAMING_KEYS),
}
FormatName = Literal[*FORMATS]  # type: ignore[valid-type]
NameList = Annotated[list[str], LISTED, DISTINCT]


class JoinSettings(Settings):
    """A second table, whose columns are added to the matching utterances."""

    path: UserPath
    """The table."""
    by: str
    """The column that both tables have, such as `speaker` or `file`."""
    columns: dict[str, str] = {}
    """Renames in this table, as `ours: theirs`, such as `{speaker: ActorID}`."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""


class CorpusSettings(Settings):
    """A set of utterances and their metadata."""

    format: Annotated[FormatName, ANY_CASE]
    """The layout of the corpus."""
    path: UserPath
    """The corpus's directory, or its table."""
    tables: Annotated[dict[str, NameList], Field(min_length=1)] | NameList | None = None
    """Several tables under `path`: a list, or by split, as `{train: "train-*.parquet"}`."""
    audio_dir: UserPath | None = None
    """The directory at which audio paths start; by default, the table's own."""
    columns: dict[str, str] = {}
    """Renames, as `ours: theirs`, such as `{file: Filename, speaker: Subject}`."""
    file: str | None = None
    """The audio path as a template over columns, such as `"dia{Dialogue}_utt{Turn}.mp4"`."""
    pattern: str | None = None
    """Columns read from file names, such as `"{speaker}_{phrase}_{prosody}.wav"`."""
    text_file: str | None = None
    """The path of each recording's transcript, such as `"{directory}/{stem}.txt"`."""
    join: Annotated[list[JoinSettings], LISTED] = []
    """Further tables, joined by speaker, file or another column."""
    tiers: NameList | None = None
    """The TextGrid or ELAN tiers whose intervals are the utterances."""
    time_unit: Annotated[Literal["s", "ms"], ANY_CASE] | Annotated[Integer, Field(ge=1)] | None = (
        None
    )
    """The unit of `start`, `end` and `duration`: `s` (the default), `ms`, or a sample rate."""
    encoding: str | None = None
    """The encoding of text files that are not Unicode, such as `cp1255`."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""
    skip_unreadable: bool = False
    """Skip recordings that cannot be read, and list them in `skipped.csv`."""
    transcribe: str | None = None
    """A Whisper model that fills in missing text, such as `openai/whisper-small`."""

    @model_validator(mode="after")
    def _validate_format_keys(self) -> Self:
        for key in type(self).model_fields:
            formats = [name for name, spec in FORMATS.items() if key in spec.keys]
            if key == "encoding" and (self.join or self.text_file):
                continue
            if formats and getattr(self, key) and self.format not in formats:
                raise ValueError(
                    f"'{key}' has no effect with format '{self.format}'; "
                    f"remove it, or use format {' or '.join(formats)}"
                )
        if self.format == "folder" and not self.pattern:
            raise ValueError("format 'folder' needs a pattern, such as \"{speaker}_{emotion}.wav\"")
        if self.format == "audformat" and isinstance(self.tables, dict):
            raise ValueError("with format 'audformat', 'tables' is a list of table names")
        return self
