"""Planning the features that a project needs, as shards that one job each extracts."""

import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from howsaid.audio.clip import Clip
from howsaid.config.features import FeatureSetting, StoredFeatures
from howsaid.digests import compute_code_digest, compute_digest, get_file_fingerprint
from howsaid.errors import UserError, format_suggestion
from howsaid.features.base import InputType
from howsaid.features.extraction import FeatureIndex, Shard, Transcripts
from howsaid.features.hub import PretrainedModel, compute_file_hash, describe_model, get_pin_path
from howsaid.features.spec import BUILTIN_EXTRACTORS, ExtractorSpec
from howsaid.features.vocabulary import Vocabulary
from howsaid.planning.extractors import (
    compute_extractor_key,
    estimate_memory_mb,
    estimate_speed,
    hash_stored_items,
    read_memo,
)
from howsaid.registry import compute_source_digest, is_reference
from howsaid.storage import write_json

# A shard is long enough to amortize a job's startup, which includes loading a pretrained model.
SHARD_SECONDS, PRETRAINED_SHARD_SECONDS, MAX_SHARDS = 60, 300, 64
# Work that takes longer than this is divided among at least two cores.
SPLIT_SECONDS = 6
# Slurm rejects a job that requests more cores than a node has.
MAX_THREADS = min(4, os.cpu_count() or 1)
# The assumed number of characters in an automatic transcript.
TRANSCRIPT_LENGTH = 60


class FeaturePlanner:
    """Collects the requests of all studies, and assigns each distinct item to one shard."""

    def __init__(self, cache: Path) -> None:
        self.cache = cache
        self.shards: dict[Path, Shard] = {}
        self.vocabularies: dict[Path, Vocabulary] = {}
        self.models: dict[Path, PretrainedModel] = {}
        self.pins: set[Path] = set()
        # By extractor key and item key.
        self._item_shards: dict[str, dict[str, Path]] = defaultdict(dict)

    def resolve_extractor(
        self,
        setting: FeatureSetting,
        input_type: InputType,
        device: str = "auto",
        precision: str = "auto",
        excluded_columns: Iterable[str] = (),
    ) -> ExtractorSpec:
        """Return the spec that a config value selects, without executing users' code.

        Args:
            setting: A built-in name, a model, stored features or a "file.py:Class" reference.
            input_type: The input of the modality that the features are for.
            device: The `training.device` setting.
            precision: The `training.precision` setting.
            excluded_columns: Label columns, which are not features in a stored table.
        """
        if isinstance(setting, StoredFeatures):
            spec = ExtractorSpec(str(setting.path), "stored", input_type)
            columns = tuple(sorted(set(excluded_columns)))
            return replace(spec, base_directory=str(Path.cwd()), excluded_columns=columns)
        name = setting.strip()
        if is_reference(name):
            digest = compute_source_digest(name)
            spec = ExtractorSpec(name, "custom", input_type, source_digest=digest)
        elif name.lower() in BUILTIN_EXTRACTORS:
            spec = ExtractorSpec.for_builtin(name)
        else:
            _reject_non_model_name(name, input_type)
            spec = ExtractorSpec.for_encoder(self.resolve_model(name, precision))
            spec = replace(spec, name=name, trims_silence=spec.input_type == "audio")
        if spec.input_type != input_type:
            expected = "speech" if input_type == "audio" else "text"
            raise UserError(
                f"'{name}' is not a {expected} encoder: it takes {spec.input_type}. Name features "
                f"of {input_type}."
            )
        return replace(spec, device=device)

    def resolve_transcriber(
        self, name: str, device: str = "auto", precision: str = "auto"
    ) -> ExtractorSpec:
        """Return the spec that transcribes with the model `name`, on `device` in `precision`."""
        spec = ExtractorSpec.for_transcriber(self.resolve_model(name, precision))
        return replace(spec, device=device)

    def resolve_model(self, name: str, precision: str = "auto") -> PretrainedModel:
        """Describe the model `name`, to run in `precision`. A hub revision is pinned."""
        if (Path(name).expanduser() / "config.json").is_file():
            model = describe_model(name, self.compute_file_digest)
        else:
            self.pins.add(pin_path := get_pin_path(self.cache, name))
            pin = read_memo(pin_path)
            model = PretrainedModel.from_dict(pin) if pin else describe_model(name)
        model = replace(model, precision=precision)
        self.models[self.get_fetch_marker(model)] = model
        return model

    def get_fetch_marker(self, model: PretrainedModel) -> Path:
        """Return the path of the file that records that `model` has been downloaded."""
        return self.cache / "models" / f"{compute_digest(model.name, model.revision)}.txt"

    def plan_features(
        self,
        spec: ExtractorSpec,
        label: str,
        ids: Sequence[str],
        clips: Mapping[str, Clip],
        transcripts: Transcripts,
    ) -> FeatureIndex:
        """Plan shards for the items that no earlier request covers, and return the index of all.

        Args:
            spec: The extractor.
            label: The system or study, for messages.
            ids: The utterances whose features are needed.
            clips: The clip of each of `ids`, if the extractor takes audio.
            transcripts: The text of each of `ids`, if the extractor takes text.

        Raises:
            UserError: If stored features are missing or invalid for one of `ids`.
        """
        source: Mapping[str, Clip] | Transcripts | None
        if spec.kind == "stored":
            try:
                item_keys = hash_stored_items(spec, ids, self.cache)
            except UserError as error:
                raise UserError(f"{label}: {error}") from None
            source, sizes = None, dict.fromkeys(ids, 1.0)
        elif spec.input_type == "audio":
            item_keys = {id_: _compute_clip_key(clips[id_], spec) for id_ in ids}
            source, sizes = clips, {id_: clips[id_].seconds for id_ in ids}
        else:
            item_keys = {id_: compute_digest(transcripts.get_identity(id_)) for id_ in ids}
            sizes = {id_: len(transcripts.given.get(id_, "")) or TRANSCRIPT_LENGTH for id_ in ids}
            source = transcripts
        key = compute_extractor_key(spec)
        item_shards = self._item_shards[key]
        # One id for each new item.
        new_ids = {item_keys[id_]: id_ for id_ in sorted(ids) if item_keys[id_] not in item_shards}
        groups = _group_ids({id_: sizes[id_] for id_ in new_ids.values()}, spec)
        for number, group in enumerate(groups, start=1):
            shard = self._build_shard(
                f"{spec.name} for {label}, part {number} of {len(groups)}",
                spec,
                self.cache / "features" / key,
                {item_keys[id_]: id_ for id_ in group},
                _select_source(source, group),
                [sizes[id_] for id_ in group],
            )
            self.shards[shard.path] = shard
            item_shards |= dict.fromkeys(shard.ids, shard.path)
        paths = sorted({item_shards[item_key] for item_key in item_keys.values()})
        return FeatureIndex(key, item_keys, paths, f"{spec.name} for {label}")

    def plan_transcripts(
        self,
        transcriber: ExtractorSpec | None,
        label: str,
        ids: Sequence[str],
        clips: Mapping[str, Clip],
        given: Mapping[str, str],
    ) -> Transcripts:
        """Return the texts of `ids`, and plan to transcribe those that have only a clip.

        Args:
            transcriber: The result of `resolve_transcriber`, or None to use `given` alone.
            label: The corpus or study, for messages.
            ids: The utterances whose texts are needed.
            clips: The corpus's clips by id.
            given: The corpus's non-empty texts by id.
        """
        transcripts = Transcripts({id_: given[id_] for id_ in ids if id_ in given})
        missing_ids = [id_ for id_ in ids if id_ not in given and id_ in clips]
        if not transcriber or not missing_ids:
            return transcripts
        automatic = self.plan_features(transcriber, label, missing_ids, clips, transcripts)
        return replace(transcripts, automatic=automatic)

    def plan_vocabulary(self, source: Path, texts: Transcripts) -> Vocabulary:
        """Plan the job that loads the word vectors `source` and keeps the words of `texts`."""
        key = compute_digest(
            self.compute_file_digest(source), compute_code_digest("howsaid.features.word_vectors")
        )
        words = compute_digest(key, [texts.get_identity(id_) for id_ in texts.ids])
        vocabulary = Vocabulary(key, source, texts, self.cache / "words" / f"{words}.safetensors")
        self.vocabularies[vocabulary.path] = vocabulary
        return vocabulary

    def compute_file_digest(self, path: Path) -> str:
        """Return the SHA-256 hash of `path`, which is read only if its fingerprint has changed."""
        memo_name = compute_digest(path.resolve(), get_file_fingerprint(path))
        memo_path = self.cache / "survey" / "files" / f"{memo_name}.json"
        if not (memo := read_memo(memo_path)):
            write_json(memo := {"sha256": compute_file_hash(path)}, memo_path)
        return memo["sha256"]

    def _build_shard(
        self,
        label: str,
        spec: ExtractorSpec,
        directory: Path,
        ids: dict[str, str],
        source: Mapping[str, Clip] | Transcripts | None,
        sizes: list[float],
    ) -> Shard:
        path = directory / f"{compute_digest(sorted(ids))}.arrow"
        seconds = sum(sizes) / estimate_speed(spec)
        is_threaded = spec.model and (seconds > SPLIT_SECONDS or spec.device == "cuda")
        thread_count = MAX_THREADS if is_threaded else 1
        needs = list(source.files) if isinstance(source, Transcripts) else []
        return Shard(
            label=label,
            extractor=spec,
            path=path,
            ids=ids,
            source=source,
            needs=needs + ([self.get_fetch_marker(spec.model)] if spec.model else []),
            seconds=seconds,
            memory_mb=estimate_memory_mb(spec, max(sizes), thread_count),
            thread_count=thread_count,
            gpu_count=int(spec.device == "cuda" and spec.uses_device),
        )


def _reject_non_model_name(name: str, input_type: InputType) -> None:
    """Raise a UserError if `name` is a misspelled built-in name or an incomplete setting."""
    if name.lower().endswith((".npy", ".csv", ".tsv", ".xlsx", ".parquet")):
        raise UserError(f"'{name}' is not a model. For stored features, write {{path: {name!r}}}.")
    if name.endswith(".py"):
        raise UserError(f"'{name}' names no class. Write \"{name}:MyExtractor\".")
    choices = BUILTIN_EXTRACTORS if input_type == "audio" else ["word_vectors"]
    suggestion = format_suggestion(name, choices)
    if "/" not in name and suggestion.startswith("Did") and not Path(name).is_dir():
        raise UserError(f"'{name}' is not known. {suggestion}")


def _compute_clip_key(clip: Clip, spec: ExtractorSpec) -> str:
    suffix = spec.registration.sidecar_suffix
    if suffix and (sidecar := clip.path.with_suffix(suffix)).is_file():
        return compute_digest(clip.digest, clip.start, compute_file_hash(sidecar))
    return clip.digest


def _select_source(
    source: Mapping[str, Clip] | Transcripts | None, ids: list[str]
) -> Mapping[str, Clip] | Transcripts | None:
    if isinstance(source, Transcripts):
        return replace(source, given={id_: source.given[id_] for id_ in ids if id_ in source.given})
    return source and {id_: source[id_] for id_ in ids}


def _group_ids(sizes: Mapping[str, float], spec: ExtractorSpec) -> list[list[str]]:
    """Partition the ids of `sizes` by their hash, so that a changed item affects one shard."""
    seconds = sum(sizes.values()) / estimate_speed(spec)
    if spec.kind == "stored":
        count = 1
    elif spec.model:
        count = _select_shard_count(seconds / PRETRAINED_SHARD_SECONDS)
    else:
        count = _select_shard_count(max(seconds / SHARD_SECONDS, 2 * (seconds > SPLIT_SECONDS)))
    groups = defaultdict(list)
    for id_ in sizes:
        groups[int.from_bytes(hashlib.sha256(id_.encode()).digest()[:4]) % count].append(id_)
    return [groups[index] for index in sorted(groups)]


def _select_shard_count(min_count: float) -> int:
    """Round `min_count` up to a power of two, so that it seldom changes as a corpus grows.

    >>> [_select_shard_count(count) for count in (0, 2, 9, 1e6)]
    [1, 2, 16, 64]
    """
    return min(2 ** math.ceil(math.log2(max(min_count, 1))), MAX_SHARDS)
