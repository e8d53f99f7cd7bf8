"""Turning the arguments of `Model.predict` into the items to score."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from howsaid.audio.arrays import create_array_clip, iterate_windows
from howsaid.audio.clip import Clip
from howsaid.corpora.audio_index import index_audio_files
from howsaid.corpora.paths import find_files
from howsaid.errors import UserError

type AudioSource = str | os.PathLike[str] | ArrayLike
type Audio = AudioSource | Sequence[AudioSource]


@dataclass(frozen=True)
class Item:
    """One row of a prediction.

    Attributes:
        columns: The row's leading columns, such as `file`.
        clip: The audio, if there is any.
        text: The transcript, or None if it is not given.
        speaker: For `scaling: speaker`.
        id: For stored features.
    """

    columns: dict[str, str | float | None]
    clip: Clip | None
    text: str | None
    speaker: str = ""
    id: str | None = None


def list_sources(audio: Audio | None, sample_rate: int | None) -> list[Path | Clip]:
    """Return a path for each file of `audio` or of its directories, and a clip for each array."""
    is_list = isinstance(audio, list | tuple) and not (
        audio and np.isscalar(audio[0]) and not isinstance(audio[0], str)
    )
    entries = [] if audio is None else audio if is_list else [audio]
    sources: list[Path | Clip] = []
    for entry in entries:  # type: ignore[union-attr]
        if isinstance(entry, str | os.PathLike):
            sources += _expand_path(Path(entry).expanduser())
        elif sample_rate is None:
            raise UserError("an array needs `sample_rate`, in Hz.")
        else:
            sources.append(create_array_clip(entry, sample_rate))  # type: ignore[arg-type]
    if sample_rate is not None and all(isinstance(source, Path) for source in sources):
        raise UserError("`sample_rate` has no effect on files, which state their own. Remove it.")
    return sources


def iterate_items(
    sources: list[Path | Clip],
    texts: list[str | None],
    speaker: str,
    window: float | None,
    hop: float | None,
) -> Iterator[Item]:
    """Yield an item for each of `sources` with its entry of `texts`, or for each of its windows."""
    if not sources:
        yield from (Item({"file": ""}, None, text, speaker) for text in texts)
        return
    names = [str(source) if isinstance(source, Path) else "" for source in sources]
    if window is None:
        file_clips = iter(index_audio_files([s for s in sources if isinstance(s, Path)]))
        for name, source, text in zip(names, sources, texts, strict=True):
            clip = next(file_clips) if isinstance(source, Path) else source
            yield Item({"file": name}, clip, text, speaker)
        return
    for name, source, text in zip(names, sources, texts, strict=True):
        for clip in iterate_windows(source, window, window if hop is None else hop):
            yield Item({"file": name, "start": clip.start, "end": clip.end}, clip, text, speaker)


def match_texts(text: str | Sequence[str] | None, source_count: int) -> list[str | None]:
    """Return a text or None for each of `source_count` recordings; without any, the texts alone."""
    texts: list[str | None] = (
        [text] if isinstance(text, str) else list(() if text is None else text)
    )
    if not source_count or len(texts) == source_count:
        return texts
    if len(texts) > 1:
        raise UserError(
            f"text is given {len(texts)} times for {source_count} recordings. Give it once for all "
            "of them, or once for each."
        )
    return (texts or [None]) * source_count


def _expand_path(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if names := find_files(path):
        return [path / name for name in names]
    raise UserError(f"{path} holds no recordings. Name audio files, or a directory that has some.")
