"""Running an extractor over a shard of a corpus, and reading the features back."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from howsaid.audio.clip import Clip
from howsaid.errors import UserError
from howsaid.features.base import Arrays
from howsaid.features.spec import ExtractorSpec, import_device_module
from howsaid.features.store import (
    Provenance,
    merge_provenance,
    read_provenance,
    read_shards,
    write_shard,
)
from howsaid.integrity import is_intact


@dataclass(frozen=True)
class FeatureIndex:
    """The location of one extractor's features for a set of utterances.

    Attributes:
        key: The digest of the extractor's code, options and library versions.
        item_keys: The digest of each utterance's input, by id.
        shards: The files that hold these items, and possibly others.
        label: The system or study and the extractor, for error messages.
    """

    key: str
    item_keys: Mapping[str, str] = field(repr=False)
    shards: list[Path] = field(repr=False)
    label: str = field(default="features", repr=False, compare=False)

    def read_arrays(self, ids: Iterable[str]) -> list[Arrays]:
        """Return the features of the utterances `ids`, in that order."""
        stored = read_shards(self.shards)
        items = ((id_, stored[self.item_keys[id_]]) for id_ in ids)
        with _prefix_errors(self.label):
            return [arrays for _, arrays in require_equal_widths(items)]

    def get_identity(self, ids: Iterable[str]) -> tuple[str, list[str]]:
        """Return the values that a digest needs to depend on the features of `ids` only."""
        return self.key, [self.item_keys[id_] for id_ in ids]

    def get_library_versions(self) -> dict[str, str]:
        """Return the versions that computed the shards, by library; several are joined by "/"."""
        records = self._read_provenance().items()
        return {name: "/".join(values) for name, values in records if name != "precision"}

    def get_precision(self) -> str:
        """Return the precision that a pretrained model ran in; several are joined by "/"."""
        return "/".join(self._read_provenance().get("precision", ()))

    def _read_provenance(self) -> Provenance:
        return merge_provenance(map(read_provenance, self.shards))


@dataclass(frozen=True)
class Transcripts:
    """The texts of a corpus: `given` by id, and the `automatic` ones that a job transcribes."""

    given: Mapping[str, str] = field(repr=False)
    automatic: FeatureIndex | None = None

    def __contains__(self, utterance_id: str) -> bool:
        return utterance_id in self.given or self.is_automatic(utterance_id)

    def is_automatic(self, utterance_id: str) -> bool:
        """Tell whether the text of `utterance_id` is transcribed."""
        return self.automatic is not None and utterance_id in self.automatic.item_keys

    @property
    def ids(self) -> list[str]:
        """The ids of all utterances that have a text."""
        return [*self.given, *(self.automatic.item_keys if self.automatic else ())]

    @property
    def files(self) -> list[Path]:
        """The shards that `read_texts` reads."""
        return self.automatic.shards if self.automatic else []

    def get_identity(self, utterance_id: str) -> Any:
        """Return the value that a digest needs to depend on the text of `utterance_id`."""
        if self.automatic and self.is_automatic(utterance_id):
            return self.automatic.get_identity([utterance_id])
        return self.given[utterance_id]

    def read_texts(self, ids: Iterable[str]) -> list[str]:
        """Return the text of each of `ids`, or an empty string where there is none."""
        ids = list(ids)
        texts = dict(self.given)
        if self.automatic and (automatic_ids := list(filter(self.is_automatic, ids))):
            transcripts = map(decode_transcript, self.automatic.read_arrays(automatic_ids))
            texts.update(zip(automatic_ids, transcripts, strict=True))
        return [texts.get(id_, "") for id_ in ids]


def decode_transcript(arrays: Arrays) -> str:
    """Return the text in `arrays`, one item of a transcriber's output."""
    return arrays["utf8"].tobytes().decode()


def require_equal_widths(items: Iterable[tuple[str, Arrays]]) -> Iterator[tuple[str, Arrays]]:
    """Yield the (name, arrays) pairs `items`, and raise a UserError if two widths differ."""
    first_items: dict[str, tuple[str, int]] = {}
    for item_name, arrays in items:
        for name, array in arrays.items():
            first_name, width = first_items.setdefault(name, (item_name, array.shape[1]))
            if array.shape[1] != width:
                raise UserError(format_width_error(item_name, array.shape[1], first_name, width))
        yield item_name, arrays


def format_width_error(name: str, width: int, other_name: str, other_width: int) -> str:
    """Describe that the item `name` has `width` features and `other_name` has `other_width`."""
    return (
        f"'{name}' has {width} features, but '{other_name}' has {other_width}. Expected the shape "
        "(features) or (steps, features), with the same number of features for every utterance."
    )


@dataclass(frozen=True)
class Shard:
    """One extraction job.

    Attributes:
        label: The extractor, the system or study, and the shard's number, for messages.
        extractor: The extractor to run.
        path: The output file.
        ids: One utterance id for each item key.
        source: The clips or texts of those ids, or None for stored features.
        needs: The job's input files.
        seconds: The estimated time on one core.
        memory_mb: The estimated peak memory.
        thread_count: The number of threads that the job can use.
        gpu_count: The number of GPUs to request.
    """

    label: str
    extractor: ExtractorSpec
    path: Path
    ids: Mapping[str, str] = field(repr=False)
    source: Mapping[str, Clip] | Transcripts | None = field(repr=False)
    needs: list[Path] = field(repr=False)
    seconds: float
    memory_mb: float
    thread_count: int = 1
    gpu_count: int = 0

    def read_items(self, ids: list[str]) -> list[Any]:
        """Return the extractor's input for each of `ids`."""
        if isinstance(self.source, Transcripts):
            return self.source.read_texts(ids)
        return ids if self.source is None else [self.source[id_] for id_ in ids]


def extract_shard(shard: Shard, thread_count: int = 1, reuse_items: bool = True) -> None:
    """Write the file `shard.path`.

    Args:
        shard: The job.
        thread_count: The number of threads that the scheduler granted.
        reuse_items: Whether to copy the items that the extractor's other shards already hold.
    """
    stored, records = _find_stored_items(shard) if reuse_items else ({}, [])
    missing_ids = [id_ for key, id_ in shard.ids.items() if key not in stored]
    print(f"Extracting {len(missing_ids)} of {len(shard.ids)} items")
    spec = shard.extractor
    with _prefix_errors(shard.label), ExitStack() as stack:
        extracted: Iterator[Arrays] = iter(())
        if missing_ids:
            device, precision = spec.resolve_runtime(spec.device)
            if device == "cuda":
                stack.enter_context(import_device_module().lock_device(device))
            extractor = spec.build_extractor(precision, thread_count)
            extracted = extractor.extract_features(shard.read_items(missing_ids), device)
            record = spec.get_library_versions() | ({"precision": precision} if precision else {})
            records.append({name: [value] for name, value in record.items()})
        items = ((id_, stored.get(key) or next(extracted)) for key, id_ in shard.ids.items())
        values = (arrays for _, arrays in require_equal_widths(items))
        write_shard(zip(shard.ids, values, strict=True), shard.path, merge_provenance(records))


@contextmanager
def _prefix_errors(label: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(*(f"{label}: {problem}" for problem in error.problems)) from error


def _find_stored_items(shard: Shard) -> tuple[dict[str, Arrays], list[Provenance]]:
    stored: dict[str, Arrays] = {}
    records = []
    for path in filter(is_intact, sorted(shard.path.parent.glob("[!.]*.arrow"))):
        # A concurrent job may have removed the file.
        with suppress(FileNotFoundError):
            items, record = read_shards([path]), read_provenance(path)
            if keys := (items.keys() & shard.ids.keys()) - stored.keys():
                stored |= {key: items[key] for key in keys}
                records.append(record)
    return stored, records
