"""What the formats of time-aligned annotation files share: tiers of labeled intervals."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.cells import find_name, format_cell, normalize_name, sample_cells
from howsaid.corpora.paths import require_directory, split_path, split_suffix
from howsaid.corpora.raw_corpus import RawCorpus, require_row_limit
from howsaid.corpora.readers.base import (
    AmbiguousSettingError,
    CorpusFormat,
    CorpusKeys,
    FileListing,
)
from howsaid.errors import UserError, format_count, format_list, format_suggestion

DETECTION_SAMPLE_SIZE = 10


class Interval(NamedTuple):
    start: float
    end: float
    text: str

    @property
    def midpoint(self) -> float:
        return (self.start + self.end) / 2


@dataclass
class Tier:
    name: str
    intervals: list[Interval]
    """Sorted by time."""
    speaker: str = ""
    parent: str = ""
    """The name of the top-level tier that this one depends on."""

    @property
    def column(self) -> str:
        """The name without the participant that ELAN users append, as in `emotion@Ann`."""
        return self.name.partition("@")[0].strip() or "annotation"

    @cached_property
    def _midpoints(self) -> list[float]:
        return [interval.midpoint for interval in self.intervals]

    def find_text(self, segment: Interval) -> str:
        """Return the text of the intervals centered in `segment`, or of one around its center."""
        first = bisect_left(self._midpoints, segment.start)
        last = bisect_right(self._midpoints, segment.end)
        intervals = self.intervals[first:last] or [
            interval
            for interval in self.intervals[max(first - 1, 0) : first + 1]
            if interval.start <= segment.midpoint < interval.end
        ]
        return " ".join(interval.text for interval in intervals)


TierReader = Callable[[Path, str | None], list[Tier]]


def create_annotation_format(suffix: str, read_tiers: TierReader) -> CorpusFormat:
    """Return the format of recordings that each have an annotation file of the same stem.

    Args:
        suffix: The suffix of the annotation files, in lower case.
        read_tiers: Returns the interval tiers of a file, given its path and `encoding`.
    """
    return CorpusFormat(
        partial(_read_annotations, suffix, read_tiers),
        partial(_detect_annotations, suffix, read_tiers),
        is_sidecar=True,
    )


def _detect_annotations(
    suffix: str, read_tiers: TierReader, listing: FileListing
) -> CorpusKeys | None:
    if listing.path.is_file() and listing.path.suffix.lower() == suffix:
        listing = FileListing(listing.directory)
    pairs = _pair_files(listing, suffix)
    error_count = 0
    sample = sample_cells((name for name in pairs if pairs[name]), DETECTION_SAMPLE_SIZE)
    for name in sample:
        try:
            error_count += not any(t.intervals for t in read_tiers(listing.path / name, None))
        except UserError:
            # Any other suffix is proof enough, and the reader then reports the error.
            error_count += suffix == ".txt"
    return {"path": str(listing.path)} if error_count < len(sample) else None


def _pair_files(listing: FileListing, suffix: str) -> dict[str, list[str]]:
    """Map each annotation file to the recordings of its stem: beside it, or else anywhere."""
    stems = {
        file: split_path(file[: -len(suffix)])
        for file in listing.files
        if file.lower().endswith(suffix)
    }
    recordings = defaultdict(list)
    for file in listing.audio_files if stems else ():
        stem = split_path(file)
        for key in {stem, ("*", *stem[-2:]), ("*", *stem[-1:])}:
            recordings[key].append(file)
    # A recording with its own annotation file must not be claimed from another directory.
    stem_set = set(stems.values())
    pairs = {}
    for name, stem in stems.items():
        remote = recordings.get(("*", *stem[-2:])) or recordings.get(("*", *stem[-1:]), [])
        files = recordings.get(stem) or [f for f in remote[:9] if split_path(f) not in stem_set]
        lossless = [file for file in files if split_suffix(file)[1] == ".wav"]
        pairs[name] = lossless if len(set(map(split_path, files))) == 1 and lossless else files
    return pairs


def _read_annotations(suffix: str, read_tiers: TierReader, settings: CorpusSettings) -> RawCorpus:
    root = require_directory(settings.path)
    pairs = _pair_files(FileListing(root), suffix)
    raw_corpus = RawCorpus(pd.DataFrame(), root)
    annotation_names: dict[str, str] = {}
    for name, files in pairs.items():
        if not files:
            raw_corpus.skipped.append((name, "no recording has its name"))
        elif len(files) > 1 or annotation_names.setdefault(files[0], name) != name:
            rivals = files if len(files) > 1 else [name, annotation_names[files[0]]]
            raise UserError(
                f"Recordings and {suffix} files under {root} do not pair by name: "
                f"{format_list(rivals, limit=4)}. Keep each {suffix} file beside one recording."
            )
    tiers_by_file = {
        file: read_tiers(root / name, settings.encoding) for file, name in annotation_names.items()
    }
    raw_corpus.source_files = {str(root / name) for name in annotation_names.values()}
    all_tiers = [tier for tiers in tiers_by_file.values() for tier in tiers if tier.intervals]
    if not all_tiers:
        raise UserError(
            f"{root} holds no {suffix} file that has labeled intervals and a recording of the "
            "same name. Correct `path`."
        )
    selected = _select_tiers(all_tiers, settings.tiers)
    rows, locations = [], []
    for file, tiers in tiers_by_file.items():
        file_rows = _build_rows(tiers, selected)
        rows += [{"file": file, **row} for row in file_rows]
        locations += [f"{annotation_names[file]} at {row['start']} s" for row in file_rows]
        require_row_limit(len(rows), root)
        if not file_rows:
            raw_corpus.skipped.append((annotation_names[file], "it has no labeled interval"))
    if raw_corpus.skipped:
        raw_corpus.notes.append(
            f"Skipped {format_count(len(raw_corpus.skipped), f'{suffix} file')} without a "
            "recording or a labeled interval."
        )
    raw_corpus.rows = pd.DataFrame(rows, index=locations, dtype="str").fillna("")
    return raw_corpus


def _select_tiers(tiers: list[Tier], names: list[str] | None) -> dict[str, str]:
    """Map the name of each tier whose intervals are utterances to the column for its text."""
    texts: dict[str, list[str]] = defaultdict(list)
    for tier in tiers:
        texts[tier.column] += [interval.text for interval in tier.intervals[:20]]
    if names is None:
        top_level = [tier for tier in tiers if not tier.parent] or tiers
        if len({normalize_name(tier.column) for tier in top_level}) > 1:
            raise AmbiguousSettingError(
                f"The annotations have several tiers: {format_list(texts)}. Set `tiers` to those "
                "whose intervals are the utterances; the others become columns.",
                "tiers",
                texts,
            )
        names = [top_level[0].column]
    known_names = dict.fromkeys(name for tier in tiers for name in (tier.column, tier.name))
    if unknown := [name for name in names if not find_name(name, known_names)]:
        raise UserError(
            f"`tiers`: no interval tier is named '{unknown[0]}'. "
            f"{format_suggestion(unknown[0], known_names)}"
        )
    columns = {
        tier.name: tier.column
        for tier in tiers
        if find_name(tier.name, names) or find_name(tier.column, names)
    }
    is_one_column = len(set(map(normalize_name, columns.values()))) == 1
    return dict.fromkeys(columns, min(columns.values()) if is_one_column else "annotation")


def _build_rows(tiers: list[Tier], selected: dict[str, str]) -> list[dict[str, str]]:
    rows = []
    for tier in (tier for tier in tiers if tier.name in selected):
        others = [o for o in tiers if o.name not in selected and _describes_tier(o, tier, selected)]
        source = {"speaker": tier.speaker} if tier.speaker else {}
        source |= {"tier": tier.name} if len(selected) > 1 else {}
        for interval in tier.intervals:
            cells = {o.column: text for o in others if (text := o.find_text(interval))}
            times = {"start": format_cell(interval.start), "end": format_cell(interval.end)}
            rows.append({**cells, selected[tier.name]: interval.text, **source, **times})
    return rows


def _describes_tier(other: Tier, tier: Tier, selected: dict[str, str]) -> bool:
    """Return whether `other` may annotate the utterances of `tier`, and not another speaker's."""
    if other.parent and (other.parent in selected or tier.parent):
        return other.parent in (tier.name, tier.parent)
    if other.speaker and tier.speaker:
        return other.speaker == tier.speaker
    return "@" not in other.name or other.name.partition("@")[2] == tier.name.partition("@")[2]
