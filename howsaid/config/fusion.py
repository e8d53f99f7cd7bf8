"""The `fusion` section."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from howsaid.config.augmentation import AugmentationSettings, RobustnessSettings
from howsaid.config.base import (
    ANY_CASE,
    DISTINCT,
    LISTED,
    Cell,
    Cells,
    Integer,
    Name,
    Number,
    Settings,
    UserPath,
)
from howsaid.config.features import FeatureSetting
from howsaid.config.fine_tuning import FineTuning
from howsaid.config.training import Training

PAPER_METHODS = ("acoustic", "lexical", "concat", "sum", "product", "outer", "cbp")
MAX_SYSTEM_COUNT = 100


def _normalize_method(method: str) -> str:
    return method.strip() if ":" in method else method.strip().lower()


Widths = Annotated[list[Annotated[Integer, Field(ge=1, le=1024)]], LISTED, DISTINCT]
Depths = Annotated[list[Annotated[Integer, Field(ge=1, le=8)]], LISTED, DISTINCT]
DenseWidths = Annotated[list[Annotated[Integer, Field(ge=0, le=4096)]], LISTED, DISTINCT]
SketchWidths = Annotated[list[Annotated[Integer, Field(ge=2, le=65536)]], LISTED, DISTINCT]
Method = Annotated[str, AfterValidator(_normalize_method)]
Modality = Annotated[Literal["acoustic", "lexical"], ANY_CASE]
Columns = Annotated[list[str], LISTED, DISTINCT]
TargetColumns = (
    str | Annotated[list[str], DISTINCT] | Annotated[dict[str, Columns], Field(min_length=1)]
)
GridValues = Annotated[list[Cell | list[Cell] | None], LISTED, DISTINCT]


class Interval(Settings):
    """The numbers that make up a class."""

    min: Number | None = None
    """The lowest value, included."""
    max: Number | None = None
    """The highest value, included."""


class Grid(Settings):
    """The hyperparameters to sweep. A method sweeps only the keys that it uses."""

    conv_kernels: Widths = [64, 128]
    """Kernels in each of the five convolutions."""
    gru_layers: Depths = [1, 2]
    """Bidirectional GRU layers."""
    gru_width: Widths = [32, 64]
    """Units in each direction; a modality's summary is twice as wide."""
    dense_width: DenseWidths = [0, 128]
    """Units in the dense layer after pooling; 0 is no such layer."""
    cbp_width: SketchWidths = [256, 1024, 2048]
    """Output width of compact bilinear pooling."""


class Noise(Settings):
    """Test-time noise on the scaled features of one modality at a time."""

    methods: Annotated[list[str], LISTED] | None = None
    """Systems by name. By default `cbp`, or else all, of those on the paper's features."""
    snr_db: Annotated[list[Number], LISTED, DISTINCT] = [-math.inf, -18, -12, -6, 0, 6, math.inf]
    """Signal-to-noise ratios. `-.inf` is noise alone, and `.inf` the clean input."""


class FeatureSelection(Settings):
    """A subset of the acoustic features, selected in each fold on its training speakers."""

    method: Annotated[Literal["pfc"], ANY_CASE] = "pfc"
    """The criterion that ranks the features."""
    feature_count: Integer = Field(default=14, ge=1)
    """Features to keep."""


class SharedSystemSettings(Settings):
    """Keys that a system may set, and whose defaults its study may set."""

    acoustic_features: FeatureSetting = "mfb"
    """`mfb`, `is11`, `egemaps`, `compare`, a pretrained model, `{path: …}` or `file.py:Class`."""
    lexical_features: FeatureSetting = "word_vectors"
    """`word_vectors`, `tfidf` (baseline), a pretrained model, `{path: …}` or `file.py:Class`."""
    word_vectors: UserPath | None = None
    """A word2vec, GloVe or fastText file."""
    feature_selection: FeatureSelection | None = None
    fine_tuning: FineTuning | None = None
    augmentation: AugmentationSettings | None = None
    scaling: Annotated[Literal["train", "speaker"], ANY_CASE] = "train"
    """Scale audio features by the training speakers, or by each speaker's own audio."""
    search: Annotated[Literal["grid", "halving"], ANY_CASE] = "grid"
    """`halving` drops weak grid points early, on validation data."""
    seeds: Integer = Field(default=3, ge=1, le=100)
    """Networks in each ensemble."""
    training: Training = Training()


class SystemSettings(SharedSystemSettings):
    """One row of the results. A key that it does not set takes the study's value."""

    method: Method | None = None
    """A built-in method, or an `nn.Module` as `"file.py:Class"`. By default, the system's name."""
    modalities: Annotated[list[Modality], LISTED, DISTINCT] | None = None
    """For `baseline` and your own models; by default, all that have features."""
    grid: dict[str, GridValues] = {}
    """Replaces keys of the study's grid. For your own model, its constructor's arguments."""


class TestSetSettings(Settings):
    """Further utterances that each fold's model scores, without that fold's own speakers."""

    corpus: str
    """A name under `corpora`."""
    where: dict[str, Cells] = {}
    """Keeps the matching rows. The study's `where` does not apply."""
    target: TargetColumns | None = None
    """The label columns, where their names differ from the study's."""


class FusionSettings(SharedSystemSettings):
    """Systems that predict a label from voice, words or both, compared on the same folds."""

    corpus: str | Annotated[list[str], DISTINCT]
    """A name under `corpora`, or a list of them to pool."""
    where: dict[str, Cells] = {}
    """Keeps the matching rows, such as `{emotion: [calm, angry]}`."""
    task: Annotated[str, ANY_CASE] = "classification"
    """`classification` or `regression`."""
    target: TargetColumns = "valence"
    """A column, or a list with one column a rater. For regression, also `{name: columns, …}`."""
    classes: dict[str, Cells | Interval] | None = None
    """The classes, each a list of values or `{min, max}`. Ratings of 1 to 5 need none."""
    ordered: bool | None = None
    """Whether `classes` are in order, so that ρ is defined. By default, true for numbers only."""
    unmapped_labels: Annotated[Literal["error", "drop"], ANY_CASE] = "error"
    """`drop` leaves out and lists the rows whose label is in no class."""
    folds: (
        Annotated[Integer, Field(ge=3)] | Annotated[str, ANY_CASE, Field(pattern=r"^[a-z_]+$")]
    ) = "speaker"
    """`speaker`, a number of speaker groups, the corpus's own `split`, or `corpus` when pooling."""
    allow_speaker_overlap: bool = False
    """Lets `folds: split` run with speakers on two sides, or unknown. Every table then says so."""
    methods: Annotated[list[Method], LISTED, DISTINCT] | None = None
    """Short for systems of these names. By default, those of the paper's seven that can run."""
    systems: dict[Name, SystemSettings] | None = Field(
        default=None, min_length=1, max_length=MAX_SYSTEM_COUNT
    )
    """The systems to compare, by name."""
    grid: Grid = Grid()
    noise: Noise = Noise()
    test_sets: dict[Name, TestSetSettings] = {}
    """Other corpora or subsets to score, by name."""
    robustness: RobustnessSettings | None = None
    final_model: bool = False
    """Trains one more model of each system on all speakers, for `howsaid predict`."""
    audit_by: Annotated[list[str], LISTED] | None = None
    """Columns by which the report breaks scores down; `gender` where the corpus has it."""
    bundle_audio: bool = False
    """Copies the clips that the report plays into the study's directory."""

    @property
    def corpus_names(self) -> list[str]:
        """The corpora that the study trains on."""
        return [self.corpus] if isinstance(self.corpus, str) else self.corpus

    @property
    def all_corpus_names(self) -> list[str]:
        """The corpora that the study trains on, then those of its test sets."""
        test_names = (test_set.corpus for test_set in self.test_sets.values())
        return list(dict.fromkeys([*self.corpus_names, *test_names]))

    @property
    def label_settings(self) -> dict[str, Any]:
        """The keys that map a table's cells to labels, as JSON values."""
        return self.model_dump(
            mode="json", include={"task", "target", "classes", "unmapped_labels"}
        )

    @model_validator(mode="after")
    def _reject_ineffective_keys(self) -> Self:
        if self.methods and self.systems:
            raise ValueError("`methods` is short for `systems`; give only one of them")
        if self.allow_speaker_overlap and self.folds != "split":
            raise ValueError("`allow_speaker_overlap` has no effect without `folds: split`")
        drops_labels = self.unmapped_labels == "drop"
        is_set = {"classes": self.classes, "ordered": self.ordered, "unmapped_labels": drops_labels}
        if self.task == "regression" and (keys := [key for key, value in is_set.items() if value]):
            raise ValueError(f"`{keys[0]}` has no effect with `task: regression`; remove it")
        if drops_labels and not (self.classes or self.test_sets):
            raise ValueError("`unmapped_labels` has no effect without `classes` or `test_sets`")
        return self
