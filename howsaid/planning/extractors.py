"""The cache keys and the resource estimates of feature extractors."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from howsaid.digests import compute_code_digest, compute_digest, get_file_fingerprint
from howsaid.errors import UserError
from howsaid.features.extraction import format_width_error
from howsaid.features.spec import ExtractorSpec
from howsaid.features.stored import StoredExtractor
from howsaid.integrity import is_intact
from howsaid.storage import read_json, write_json

# Decoding and tokenization limit the speed of small models.
MAX_SPEEDS = {"audio": 200, "text": 10_000}
# A lower bound on the speed of a GPU relative to one core.
GPU_SPEEDUP = 10
# The modules whose code determines the values that are read from a stored table.
TABLE_MODULES = (
    "howsaid.features.stored",
    *(f"howsaid.corpora.{name}" for name in ("cells", "spelling", "text")),
    *(
        f"howsaid.corpora.tables.{name}"
        for name in ("decimals", "grids", "json_lines", "loading", "parquet")
    ),
)


def compute_extractor_key(spec: ExtractorSpec) -> str:
    """Return the digest of all that determines the features of `spec`, apart from the item."""
    if spec.kind == "stored":
        # Its item keys are digests of the feature values.
        return compute_digest(spec.kind)
    registration = spec.registration
    versions = {
        name: version.split(".")[:2] for name, version in spec.get_library_versions().items()
    }
    options = registration.options, spec.frozen_layer_count, spec.trims_silence
    model = spec.model and (spec.model.revision, spec.model.precision)
    custom = spec.source_digest and (spec.name, spec.input_type, spec.source_digest)
    code = compute_code_digest(registration.reference.partition(":")[0])
    return compute_digest(options, model, custom, versions, code)


def estimate_speed(spec: ExtractorSpec) -> float:
    """Return the seconds of audio, or characters of text, that `spec` processes per second."""
    if not spec.model:
        return spec.registration.speed
    speed = spec.registration.speed / spec.model.parameter_count
    return min(speed * (GPU_SPEEDUP if spec.device == "cuda" else 1), MAX_SPEEDS[spec.input_type])


def estimate_memory_mb(spec: ExtractorSpec, max_size: float, thread_count: int) -> float:
    """Return the peak memory of `thread_count` threads of `spec`, for items up to `max_size`."""
    registration = spec.registration
    clip_mb = registration.memory_mb_per_second * max_size if spec.input_type == "audio" else 0
    if not (model := spec.model):
        return registration.memory_mb + clip_mb
    batch_mb = registration.memory_mb_per_unit * model.layer_count * model.hidden_size
    return (
        registration.memory_mb + 1e-5 * model.parameter_count + thread_count * (clip_mb + batch_mb)
    )


def read_memo(path: Path) -> dict[str, Any]:
    """Return the JSON object in the cache file `path`, or an empty one if it is not intact."""
    return read_json(path) if is_intact(path) else {}


def hash_stored_items(spec: ExtractorSpec, ids: Sequence[str], cache: Path) -> dict[str, str]:
    """Validate the stored features `spec` of `ids`, and return the digest of each id's values.

    A memo in `cache` avoids reading a file again while its fingerprint is unchanged.
    """
    extractor = StoredExtractor(spec)
    paths = extractor.find_files(ids)
    fingerprints = {path: get_file_fingerprint(path) for path in set(paths)}
    id_fingerprints = {id_: fingerprints[path] for id_, path in zip(ids, paths, strict=True)}
    # Which columns of a table hold numbers depends on the rows that are read.
    table = extractor.is_table and (spec.excluded_columns, sorted(ids))
    memo_name = compute_digest(extractor.location, table, compute_code_digest(*TABLE_MODULES))
    memo_path = cache / "survey" / "files" / f"{memo_name}.json"
    # Each entry is [fingerprint, digest, width].
    memo = read_memo(memo_path)
    if stale_ids := [id_ for id_ in ids if id_ not in memo or memo[id_][0] != id_fingerprints[id_]]:
        for id_, arrays in zip(
            stale_ids, extractor.extract_features(stale_ids, "cpu"), strict=True
        ):
            values = arrays["values"]
            digest = compute_digest(values.shape, hashlib.sha256(values.data).hexdigest())
            memo[id_] = [id_fingerprints[id_], digest, values.shape[1]]
        write_json(memo, memo_path)
    for id_ in ids:
        if memo[id_][2] != memo[ids[0]][2]:
            message = format_width_error(id_, memo[id_][2], ids[0], memo[ids[0]][2])
            raise UserError(f"{spec.name}: {message}")
    return {id_: memo[id_][1] for id_ in ids}
