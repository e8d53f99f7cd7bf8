"""Pretrained models, from a local directory or from Hugging Face at a fixed revision."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from howsaid.digests import compute_digest
from howsaid.errors import UserError
from howsaid.features.base import InputType
from howsaid.storage import read_json

WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
MODEL_SUFFIXES = (".json", ".txt", ".model", ".safetensors", ".bin")
# Config keys that only the wav2vec2 family has.
WAVEFORM_KEYS = {"conv_dim", "feature_projection_input_dim"}
MAX_TIMEOUT_SECONDS = 86_400


@dataclass(frozen=True)
class PretrainedModel:
    """The identity and size of a pretrained model.

    Attributes:
        name: A hub name, optionally with `@revision`, or the absolute path of a directory.
        revision: A commit of the hub repository, or the digest of the directory's files.
        local: Whether `name` is a directory.
        input_type: "audio" or "text".
        model_type: The `model_type` of its config.json.
        layer_count: The number of transformer layers in the encoder.
        hidden_size: The size of the hidden states.
        precision: "fp32", "bf16", or "auto" to select one on the machine that runs the model.
    """

    name: str
    revision: str
    local: bool
    input_type: InputType
    model_type: str
    layer_count: int
    hidden_size: int
    precision: str = "auto"

    @property
    def parameter_count(self) -> int:
        """An estimate of the number of parameters in the encoder's transformer layers."""
        return 12 * self.layer_count * self.hidden_size**2

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form that saved studies hold."""
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Return the model that `fields` describes, as saved studies of any format hold it."""
        arguments = dict(fields)
        # Format 1 has other keys.
        if "hears" in arguments:
            arguments["input_type"] = "audio" if arguments.pop("hears") else "text"
            arguments["layer_count"] = arguments.pop("layers")
            arguments["hidden_size"] = arguments.pop("width")
        return cls(**arguments)


def compute_file_hash(path: Path) -> str:
    """Return the SHA-256 hash of the content of `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_model(
    name: str, hash_file: Callable[[Path], str] = compute_file_hash
) -> PretrainedModel:
    """Read the config of a model, without its weights.

    Args:
        name: A local directory, or a hub name with an optional `@revision`.
        hash_file: Returns a local file's SHA-256 hash; planning passes a memoized function.

    Raises:
        UserError: If there is no such model, or its architecture is not supported.
    """
    directory = Path(name).expanduser()
    if is_local := (directory / "config.json").is_file():
        name, config_path = str(directory.resolve()), directory / "config.json"
        revision = compute_digest(list(map(hash_file, _list_model_files(directory))))
    else:
        config_path = _download_config(name)
        revision = config_path.parent.name
    try:
        config = dict(read_json(config_path))
    except (ValueError, TypeError) as error:
        raise UserError(f"{config_path} is not a JSON object ({error}). Save it again.") from None
    model_type = config.get("model_type", "")
    model = PretrainedModel(
        name=name,
        revision=revision,
        local=is_local,
        input_type="audio" if model_type == "whisper" or WAVEFORM_KEYS & config.keys() else "text",
        model_type=model_type,
        layer_count=_get_size(
            config, "encoder_layers", "num_hidden_layers", "n_layers", "num_layers"
        ),
        hidden_size=_get_size(config, "hidden_size", "d_model", "dim"),
    )
    needs_decoder = config.get("is_encoder_decoder") and model_type != "whisper"
    if needs_decoder or "image_size" in config or not model.parameter_count:
        raise UserError(
            f"'{name}' is a model of type '{model_type}', which is not supported. "
            "Use a model of the Whisper, wav2vec2 or BERT family."
        )
    return model


def get_pin_path(cache: Path, name: str) -> Path:
    """Return the file in `cache` that records the first fetched revision of the model `name`."""
    return cache / "revisions" / f"{compute_digest(name)}.json"


def require_unchanged_model(model: PretrainedModel) -> None:
    """Raise a UserError if `model` is local and its files no longer have its `revision`."""
    if not model.local:
        return
    directory = Path(model.name)
    # Studies of format 1 recorded the digest of all files in the directory.
    all_files = sorted(path for path in directory.iterdir() if path.is_file())
    revisions = (
        compute_digest(list(map(compute_file_hash, paths)))
        for paths in (_list_model_files(directory), all_files)
    )
    if model.revision not in revisions:
        raise UserError(
            f"The files of the model in {directory} have changed since the study was run. "
            "Restore them, or run the study again."
        )


def _list_model_files(directory: Path) -> list[Path]:
    return sorted(
        path
        for path in directory.iterdir()
        if path.suffix in MODEL_SUFFIXES and not path.name.startswith(".") and path.is_file()
    )


def _get_size(config: dict[str, int], *keys: str) -> int:
    return next((config[key] for key in keys if key in config), 0)


def _download_config(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    repository, _, revision = name.partition("@")
    with _access_hub(name):
        return Path(hf_hub_download(repository, "config.json", revision=revision or None))


@contextmanager
def _access_hub(name: str) -> Iterator[None]:
    from huggingface_hub import constants
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

    # httpcore2 2.19 passes the timeout to epoll, which overflows above 2**31 milliseconds.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    try:
        yield
    except (EntryNotFoundError, HfHubHTTPError, HFValidationError) as error:
        raise UserError(
            f"'{name}' is neither a directory with a config.json nor a model that Hugging Face "
            f"serves to this machine ({type(error).__name__}). Check the name and the connection."
        ) from error


def fetch_model(model: PretrainedModel) -> Path:
    """Download the files of `model` that this machine lacks, and return its directory."""
    if model.local:
        if not Path(model.name).is_dir():
            raise UserError(f"The model directory {model.name} is missing. Restore it there.")
        return Path(model.name)
    from huggingface_hub import snapshot_download

    def download_files(*patterns: str) -> Path:
        repository = model.name.partition("@")[0]
        with _access_hub(model.name):
            return Path(
                snapshot_download(repository, revision=model.revision, allow_patterns=[*patterns])
            )

    directory = download_files("*.json", "*.txt", "*.model", "model*.safetensors")
    if any(directory.glob("*.safetensors")):
        return directory
    # Older repositories have their weights in torch's format only.
    return download_files("pytorch_model*.bin")


def find_model_directory(model: PretrainedModel) -> Path:
    """Return the directory of a fetched `model` offline, as compute nodes may lack a network."""
    if not model.local:
        from huggingface_hub import try_to_load_from_cache

        repository = model.name.partition("@")[0]
        for file_name in WEIGHT_FILES:
            path = try_to_load_from_cache(repository, file_name, revision=model.revision)
            if isinstance(path, str):
                return Path(path).parent
    return fetch_model(model)
