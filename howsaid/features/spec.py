"""The registry of feature extractors, and the description of one that planning passes to jobs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, metadata
from types import ModuleType
from typing import Any, Self

from howsaid.cores import count_usable_cores
from howsaid.errors import UserError, format_suggestion
from howsaid.features.base import Arrays, FeatureExtractor, InputType
from howsaid.features.hub import (
    PretrainedModel,
    fetch_model,
    find_model_directory,
    require_unchanged_model,
)
from howsaid.registry import load_component

AUDIO_LIBRARIES = ("soundfile", "soxr", "av")


@dataclass(frozen=True)
class Registration:
    """An extractor class, with what planning needs to know without importing it.

    Attributes:
        kind: The `ExtractorSpec.kind` of its specs.
        reference: The class, as `registry.load_component` takes it.
        libraries: The distributions that compute its features, apart from `AUDIO_LIBRARIES`.
        options: Keyword arguments of the constructor.
        speed: Seconds of audio, or characters of text, per CPU second. For a pretrained model,
            this is multiplied by the model's parameter count.
        memory_mb: Peak memory, without the model's parameters and the longest clip's share.
        memory_mb_per_second: Additional memory per second of the longest clip.
        memory_mb_per_unit: Additional memory per hidden unit of a model's layers, per thread.
        sidecar_suffix: The suffix of a file next to each recording that the extractor also reads.
    """

    kind: str
    reference: str
    libraries: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    speed: float = 100
    memory_mb: int = 1000
    memory_mb_per_second: float = 0.5
    memory_mb_per_unit: float = 0.02
    sidecar_suffix: str | None = None


# The audio features that a config selects by name.
BUILTIN_EXTRACTORS = {
    "mfb": Registration(
        "mfb",
        "howsaid.features.mel:MelExtractor",
        ("torch", "torchaudio"),
        speed=3000,
        memory_mb=1500,
    ),
    "initial": Registration(
        "initial",
        "howsaid.features.initial:InitialExtractor",
        ("praat-parselmouth", "praatio", "numpy", "scipy"),
        speed=120,
        sidecar_suffix=".TextGrid",
    ),
    **{
        name: Registration(
            "opensmile",
            "howsaid.features.smile:OpenSmileExtractor",
            ("opensmile",),
            {"feature_set": name},
            speed=90,
            memory_mb_per_second=6,
        )
        for name in ("is11", "egemaps", "compare")
    },
}
SPEECH_ENCODER = Registration(
    "encoder",
    "howsaid.features.speech_encoder:SpeechEncoder",
    ("torch", "transformers"),
    speed=1e9,
    memory_mb=2500,
    memory_mb_per_second=5,
)
TEXT_ENCODER = Registration(
    "encoder",
    "howsaid.features.text_encoder:TextEncoder",
    ("torch", "transformers", "tokenizers"),
    speed=1e11,
    memory_mb=2500,
)
TRANSCRIBER = Registration(
    "transcriber",
    "howsaid.features.transcription:Transcriber",
    ("torch", "transformers", "tokenizers"),
    speed=1e8,
    memory_mb=2500,
    memory_mb_per_unit=0.12,
)
STORED = Registration("stored", "howsaid.features.stored:StoredExtractor", speed=3000)
CUSTOM = Registration("custom", "howsaid.features.custom:CustomExtractor", memory_mb=4000)


@dataclass(frozen=True)
class ExtractorSpec:
    """A picklable description of a feature extractor.

    Attributes:
        name: A built-in name, a model's name, a path or a reference; reports show it.
        kind: "mfb", "initial", "opensmile", "encoder", "transcriber", "stored" or "custom".
        input_type: The modality's input. Stored features read neither audio nor text.
        model: The pretrained model of an encoder or a transcriber.
        frozen_layer_count: If set, an encoder yields the input of this layer, for fine-tuning.
        trims_silence: Whether a speech encoder skips leading and trailing silence.
        base_directory: The directory at which the relative path of stored features starts.
        source_digest: The digest of a custom extractor's source files.
        excluded_columns: The columns of a stored table that hold labels instead of features.
        feature_names: In a saved study, the features of a stored table, in the model's order.
        device: The `training.device` of extraction jobs. It is in no cache key or saved study.
    """

    name: str
    kind: str
    input_type: InputType = "audio"
    model: PretrainedModel | None = None
    frozen_layer_count: int | None = None
    trims_silence: bool = False
    base_directory: str | None = None
    source_digest: str | None = None
    excluded_columns: tuple[str, ...] = ()
    feature_names: tuple[str, ...] = ()
    device: str = field(default="auto", compare=False, repr=False)

    @classmethod
    def for_builtin(cls, name: str) -> Self:
        """Return the spec of the entry `name` of `BUILTIN_EXTRACTORS`, in any letter case."""
        key = name.strip().lower()
        if key not in BUILTIN_EXTRACTORS:
            raise UserError(
                f"'{name}' is not a feature set. {format_suggestion(name, BUILTIN_EXTRACTORS)}"
            )
        return cls(key, BUILTIN_EXTRACTORS[key].kind)

    @classmethod
    def for_encoder(cls, model: PretrainedModel) -> Self:
        """Return the spec of the frozen speech or text encoder `model`, as format 1 ran it."""
        return cls(model.name, "encoder", model.input_type, model)

    @classmethod
    def for_transcriber(cls, model: PretrainedModel) -> Self:
        """Return the spec that transcribes with `model`, which must be a Whisper model."""
        if model.model_type != "whisper":
            raise UserError(
                f"transcribe: '{model.name}' is not a Whisper model. Try openai/whisper-small."
            )
        return cls(model.name, "transcriber", "audio", model)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form that saved studies hold. Its keys are stable across releases."""
        fields = {
            "name": self.name,
            "kind": self.kind,
            "input_type": self.input_type,
            "model": self.model and self.model.to_dict(),
            "frozen_layer_count": self.frozen_layer_count,
            "trims_silence": self.trims_silence or None,
            "base_directory": self.base_directory,
            "source_digest": self.source_digest,
            "excluded_columns": list(self.excluded_columns) or None,
            "feature_names": list(self.feature_names) or None,
        }
        return {key: value for key, value in fields.items() if value is not None}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Return the spec whose `to_dict` result is `fields`."""
        arguments = dict(fields)
        for key in ("excluded_columns", "feature_names"):
            arguments[key] = tuple(fields.get(key, ()))
        if "model" in fields:
            arguments["model"] = PretrainedModel.from_dict(fields["model"])
        return cls(**arguments)

    @property
    def registration(self) -> Registration:
        """The registry entry of the extractor's class."""
        encoder = SPEECH_ENCODER if self.input_type == "audio" else TEXT_ENCODER
        by_kind = {entry.kind: entry for entry in (encoder, TRANSCRIBER, STORED, CUSTOM)}
        return by_kind.get(self.kind) or BUILTIN_EXTRACTORS[self.name]

    @property
    def uses_device(self) -> bool:
        """Whether the extractor can run on a GPU."""
        return self.model is not None or self.kind == "custom"

    def get_library_versions(self) -> dict[str, str]:
        """Return the installed version of each library that computes these features."""
        decodes_audio = self.input_type == "audio" and self.kind != "stored"
        names = (*self.registration.libraries, *(AUDIO_LIBRARIES if decodes_audio else ()))
        return {name: version for name in names if (version := _find_version(name))}

    def resolve_runtime(self, device: str) -> tuple[str, str | None]:
        """Return the device for the setting `device` on this machine, and a model's precision."""
        if not self.uses_device:
            return "cpu", None
        devices = import_device_module()
        device = devices.resolve_device(device)
        precision = self.model.precision if self.model else None
        return device, devices.select_precision(device) if precision == "auto" else precision

    def load_class(self) -> Any:
        """Import and return the extractor's class."""
        return load_component(self.registration.reference)

    def build_extractor(self, precision: str | None, thread_count: int) -> FeatureExtractor:
        """Instantiate the extractor. A pretrained model must have been fetched.

        Args:
            precision: "fp32" or "bf16" for a pretrained model, else None.
            thread_count: The number of CPU threads that it may use.
        """
        options = dict(self.registration.options)
        if self.model:
            options |= {"name": self.name, "directory": find_model_directory(self.model)}
            options |= {"precision": precision, "thread_count": thread_count}
        if self.kind == "encoder":
            options["frozen_layer_count"] = self.frozen_layer_count
        if self.trims_silence:
            options["trims_silence"] = True
        if self.kind in ("stored", "custom"):
            options["spec"] = self
        return self.load_class()(**options)

    def load_extractor(self, device: str = "cpu") -> Callable[[Sequence[Any]], Iterator[Arrays]]:
        """Return a function that yields the features of items, outside the workflow and its cache.

        It takes `Clip`s or strings according to `input_type`, or ids for stored features, and
        keeps a pretrained network loaded between calls.

        Args:
            device: "cpu", "cuda" or "auto".

        Raises:
            UserError: If the files of a local model have changed.
        """
        if self.model:
            fetch_model(self.model)
            require_unchanged_model(self.model)
        device, precision = self.resolve_runtime(device)
        extractor = self.build_extractor(precision, count_usable_cores())
        return lambda items: extractor.extract_features(items, device)


def import_device_module() -> ModuleType:
    """Import `howsaid.device` on demand, as it imports torch and planning imports this module."""
    return import_module("howsaid.device")


@cache
def _find_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
